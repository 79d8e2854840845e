#include "importers.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "arrays.h"
#include "casters.h"

namespace tenfuse::python {
namespace {

using namespace nb::literals;

template <typename T>
using ByName = std::optional<std::map<std::string, T>>;

Program Import(nb::object model, const ByName<Shape>& shapes, const ByName<nb::object>& constants) {
  OnnxOptions options;
  if (shapes) options.shapes = *shapes;
  ArrayViews views;
  if (constants) {
    for (const auto& [name, array] : *constants)
      options.constants[name] = views.View(array, [&] { return "constant '" + name + "'"; });
  }
  if (nb::hasattr(model, "SerializeToString")) model = model.attr("SerializeToString")();
  if (nb::bytes bytes; nb::try_cast(model, bytes)) {
    const std::span contents(static_cast<const std::byte*>(bytes.data()), bytes.size());
    const nb::gil_scoped_release unlocked;
    return FromOnnx(contents, options);
  }
  std::filesystem::path path;
  if (!nb::try_cast(model, path)) {
    throw Error(std::string("from_onnx: needs a path, bytes or an onnx.ModelProto, got ") +
                nb::inst_name(model).c_str());
  }
  const nb::gil_scoped_release unlocked;
  return FromOnnx(path, options);
}

// Names come from the file, which may hold any bytes.
nb::object Text(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "backslashreplace");
}

}  // namespace

void BindImporters(nb::module_& module, nb::handle error) {
  const nb::exception<ConstantNeeded> needed(module, "ConstantNeeded", error);
  const auto translated = [error, needed = nb::handle(needed)](const auto& import) {
    try {
      return import();
    } catch (const ConstantNeeded& refusal) {
      const nb::object raised = needed(Text(refusal.what()));
      raised.attr("input") = Text(refusal.input());
      PyErr_SetObject(needed.ptr(), raised.ptr());
    } catch (const Error& refusal) {
      PyErr_SetObject(error.ptr(), Text(refusal.what()).ptr());
    }
    throw nb::python_error();
  };
  module.def(
      "from_onnx",
      [=](const nb::object& model, const ByName<Shape>& shapes,
          const ByName<nb::object>& constants) {
        return translated([&] { return Import(model, shapes, constants); });
      },
      "model_or_path"_a, nb::kw_only(), "shapes"_a = nb::none(), "constants"_a = nb::none(),
      "The program of an ONNX model: a path, bytes or an onnx.ModelProto. `shapes` replaces the "
      "declared shapes of some inputs, and `constants` fixes the values of others.");
  module.def(
      "from_paddle",
      [=](const std::filesystem::path& path_prefix) {
        return translated([&] {
          const nb::gil_scoped_release unlocked;
          return FromPaddle(path_prefix);
        });
      },
      "path_prefix"_a,
      "The program that paddle.jit.save wrote under this path, in its JSON or .pdmodel format.");
}

}  // namespace tenfuse::python
