#include "importers.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "arrays.h"
#include "casters.h"
#include "lock.h"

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
    const Unlocked unlocked;
    return FromOnnx(contents, options);
  }
  std::filesystem::path path;
  if (!nb::try_cast(model, path)) {
    throw Error(std::string("from_onnx: needs a path, bytes or an onnx.ModelProto, got ") +
                nb::inst_name(model).c_str());
  }
  const Unlocked unlocked;
  return FromOnnx(path, options);
}

void RaiseConstantNeeded(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ConstantNeeded& refusal) {
    const nb::handle needed(static_cast<PyObject*>(type));
    const nb::object raised = needed(Text(refusal.what()));
    raised.attr("input") = Text(refusal.input());
    PyErr_SetObject(needed.ptr(), raised.ptr());
  }
}

}  // namespace

void BindImporters(nb::module_& module, nb::handle error) {
  const nb::exception<ConstantNeeded> needed(module, "ConstantNeeded", error);
  nb::register_exception_translator(RaiseConstantNeeded, needed.ptr());
  module.def(
      "from_onnx", Import, "model_or_path"_a, nb::kw_only(), "shapes"_a = nb::none(),
      "constants"_a = nb::none(),
      "The program of an ONNX model: a path, bytes or an onnx.ModelProto. `shapes` replaces the "
      "declared shapes of some inputs, and `constants` fixes the values of others.");
  module.def(
      "from_paddle", FromPaddle, "path_prefix"_a, nb::call_guard<Unlocked>(),
      "The program that paddle.jit.save wrote under this path, in its JSON or .pdmodel format.");
}

}  // namespace tenfuse::python
