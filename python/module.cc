#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "casters.h"
#include "importers.h"
#include "lock.h"

namespace tenfuse::python {
namespace {

using namespace nb::literals;

nb::list Inputs(const Program& program) {
  nb::list inputs;
  for (const auto& [name, dtype, shape] : program.Inputs()) {
    nb::list sizes;
    for (const Size& size : shape)
      sizes.append(size.IsConstant() ? nb::cast(size.value()) : Text(size.ToString()));
    inputs.append(nb::make_tuple(Text(name), std::string(Name(dtype)), nb::tuple(sizes)));
  }
  return inputs;
}

nb::object ToBytes(const Program& program) {
  const nb::object stream = nb::module_::import_("io").attr("BytesIO")();
  program.SaveTo([&](std::string_view bytes) {
    stream.attr("write")(nb::steal(
        PyMemoryView_FromMemory(const_cast<char*>(bytes.data()), std::ssize(bytes), PyBUF_READ)));
  });
  return stream.attr("getvalue")();
}

void FromBytes(Program& program, const nb::bytes& state) {
  const std::span bytes(static_cast<const std::byte*>(state.data()), state.size());
  const Unlocked unlocked;
  new (&program) Program(Load(bytes));
}

void BindProgram(nb::module_& module) {
  nb::class_<Program>(module, "Program", "A finished graph. It never changes.")
      .def_prop_ro("name", &Program::name)
      .def_prop_ro("inputs", Inputs,
                   nb::sig("def inputs(self) -> list[tuple[str, str, tuple[int | str, ...]]]"),
                   "Each input's name, dtype and shape.")
      .def_prop_ro("input_names", &Program::InputNames)
      .def_prop_ro("output_names", &Program::OutputNames)
      .def("with_sizes", &Program::WithSizes, "sizes"_a,
           "The same graph, with a number or another name in place of some of its inputs' symbols.")
      .def("save", &Program::Save, "path"_a, nb::call_guard<Unlocked>(),
           "Writes a file that this and every later release can load.")
      .def("__getstate__", ToBytes)
      .def("__setstate__", FromBytes)
      .def("__str__", &Program::ToString);
  module.def("load", nb::overload_cast<const std::filesystem::path&>(Load), "path"_a,
             nb::call_guard<Unlocked>(), "The program that `save` wrote.");
}

void RaiseAsText(const std::exception_ptr& raised, void* type) {
  try {
    std::rethrow_exception(raised);
  } catch (const Error& refusal) {
    PyErr_SetObject(static_cast<PyObject*>(type), Text(refusal.what()).ptr());
  }
}

}  // namespace
}  // namespace tenfuse::python

NB_MODULE(_core, module) {  // NOLINT
  namespace python = tenfuse::python;
  nanobind::set_leak_warnings(false);  // A traceback that holds a variable at exit is no leak.
  python::ImportNumpy();
  tenfuse::SetInterruptCheck(python::CheckSignals);
  const nanobind::exception<tenfuse::Error> error(module, "Error");
  nanobind::register_exception_translator(python::RaiseAsText, error.ptr());
  const nanobind::exception<tenfuse::InternalError> fault(module, "InternalError",
                                                          PyExc_RuntimeError);
  python::BindVariable(module);
  python::BindDeviceArray(module);
  python::BindProgram(module);
  python::BindExecutable(module);
  python::BindBuilder(module);
  python::BindOpenMp(module);
  python::BindImporters(module, error);
  module.def("seed", tenfuse::Seed, nanobind::arg("seed"),
             "Restarts the generator from which random operators with seed 0 draw.");
}
