#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "casters.h"
#include "importers.h"

namespace tenfuse::python {
namespace {

using namespace nb::literals;

// The arguments of one call, as tensors in the program's order.
class Call {
 public:
  Call(const Program& program, const nb::args& args, const nb::kwargs& kwargs) {
    inputs_.reserve(args.size());
    for (const nb::handle array : args) {
      inputs_.push_back(views_.View(array, [&] {
        const std::vector<std::string> names = program.InputNames();
        return inputs_.size() < names.size() ? "input '" + names[inputs_.size()] + "'"
                                             : "an extra input";
      }));
    }
    if (!args.empty()) first_ = args[0];
    if (kwargs.empty()) return;
    std::map<std::string, Tensor> named;
    for (const auto [key, array] : kwargs) {
      const auto name = nb::cast<std::string>(key);
      named[name] = views_.View(array, [&] { return "input '" + name + "'"; });
    }
    inputs_ = program.OrderInputs(std::move(inputs_), named);
    if (args.empty()) first_ = kwargs[program.InputNames()[0].c_str()];
  }

  const std::vector<Tensor>& inputs() const { return inputs_; }

  template <typename Function>
  nb::list Results(const Function& run) const {
    std::vector<Tensor> outputs;
    {
      const nb::gil_scoped_release unlocked;
      outputs = run(inputs_);
      views_.Release();
    }
    nb::list results;
    for (Tensor& output : outputs) results.append(Result(std::move(output)));
    return results;
  }

  nb::list Run(const Executable& executable) {
    const bool for_torch =
        !inputs_.empty() && inputs_[0].IsOnDevice() && LibraryOf(first_) == Library::kTorch;
    const std::vector<TensorType> types =
        for_torch ? executable.OutputTypes(inputs_) : std::vector<TensorType>();
    if (types.empty())
      return Results(
          [&](const auto& inputs) { return executable.RunOn(views_.stream().stream, inputs); });
    nb::list out;
    for (const TensorType& type : types) out.append(NewTorchTensor(first_, type));
    return RunInto(executable, out);
  }

  nb::list RunInto(const Executable& executable, nb::handle out) {
    if (!nb::isinstance<nb::list>(out) && !nb::isinstance<nb::tuple>(out)) {
      throw Error(std::string("out must be a list of arrays, got ") + nb::inst_name(out).c_str());
    }
    nb::list buffers;
    std::vector<Tensor> outputs;
    for (const nb::handle buffer : out) {
      outputs.push_back(
          views_.View(buffer, [&] { return "out[" + std::to_string(outputs.size()) + "]"; }));
      buffers.append(buffer);
    }
    const nb::gil_scoped_release unlocked;
    executable.RunOn(views_.stream().stream, inputs_, outputs);
    views_.Release();
    return buffers;
  }

 private:
  nb::object Result(Tensor tensor) const {
    const std::span<const Tensor> parts = tensor.parts();
    if (tensor.kind() == Tensor::Kind::kRows) {
      const Tensor height =
          parts[2].IsOnDevice() ? ToHost(parts[2], views_.stream().stream) : parts[2];
      return nb::make_tuple(Result(parts[0]), Result(parts[1]), *height.data<int64_t>());
    }
    if (tensor.kind() == Tensor::Kind::kArray) {
      nb::list elements;
      for (const Tensor& part : parts)
        elements.append(part.data() || !part.shape().empty() ? Result(part) : nb::none());
      return elements;
    }
    const Library library = first_ ? LibraryOf(first_) : Library::kNumpy;
    if (!tensor.IsOnDevice()) return ToPython(std::move(tensor), library);
    const nb::object array = nb::cast(DeviceArray(std::move(tensor), views_.stream()));
    return library == Library::kTorch ? nb::module_::import_("torch").attr("from_dlpack")(array)
                                      : array;
  }

  ArrayViews views_;
  std::vector<Tensor> inputs_;
  nb::handle first_;
};

nb::list Run(const Executable& executable, const nb::args& args, nb::handle out,
             const nb::kwargs& kwargs) {
  Call call(executable.program(), args, kwargs);
  return out.is_none() ? call.Run(executable) : call.RunInto(executable, out);
}

void BindProgram(nb::module_& module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Program>(module, "Program", "A finished graph. It never changes.")
      .def_prop_ro("name", &Program::name)
      .def_prop_ro("input_names", &Program::InputNames)
      .def_prop_ro("output_names", &Program::OutputNames)
      .def("__str__", &Program::ToString);

  nb::class_<Executable>(module, "Executable", "A compiled program, for every size of its symbols.")
      .def("__call__", Run, "inputs"_a, "out"_a = nb::none(), "named"_a,
           nb::sig("def __call__(self, *inputs: object, out: collections.abc.Sequence[object] | "
                   "None = None, "
                   "**named: object) -> list[typing.Any]"),
           "Takes inputs in order or by name. With `out`, writes into those arrays.")
      .def(
          "temporary_bytes",
          [](const Executable& executable, const nb::args& args, const nb::kwargs& kwargs) {
            return executable.TemporaryBytes(Call(executable.program(), args, kwargs).inputs());
          },
          "The memory that a call on these inputs takes beyond its inputs and outputs.")
      .def("explain", &Executable::Explain, "verbose"_a = false, Unlocked(),
           "Each kernel's operators, schedule and traffic. With `verbose`, also its loop nests.")
      .def("source", &Executable::Source, Unlocked(), "The generated LLVM IR or CUDA source.")
      .def_prop_ro("kernel_count", &Executable::KernelCount)
      .def_prop_ro("threads", &Executable::threads);

  module.def(
      "compile",
      [](const Program& program, const std::string& target, std::optional<int> threads, bool fuse) {
        return Compile(program, {.target = target, .threads = threads.value_or(0), .fuse = fuse});
      },
      "program"_a, "target"_a = "cpu", "threads"_a = nb::none(), nb::kw_only(), "fuse"_a = true,
      Unlocked(), "Compiles once, for every size of the program's symbols.");
  module.def("seed", Seed, "seed"_a,
             "Restarts the generator from which random operators with seed 0 draw.");
  module.def(
      "interpret",
      [](const Program& program, const nb::args& args, const nb::kwargs& kwargs) {
        return Call(program, args, kwargs).Results([&](const auto& inputs) {
          return Interpret(program, inputs);
        });
      },
      nb::sig("def interpret(program: Program, /, *inputs: object, **named: object) -> "
              "list[typing.Any]"),
      "Runs the program with no compiler, slowly: the reference for compiled results.");
}

}  // namespace
}  // namespace tenfuse::python

NB_MODULE(_core, module) {  // NOLINT
  namespace python = tenfuse::python;
  nanobind::set_leak_warnings(false);  // A traceback that holds a variable at exit is no leak.
  python::ImportNumpy();
  const nanobind::exception<tenfuse::Error> error(module, "Error");
  const nanobind::exception<tenfuse::InternalError> fault(module, "InternalError",
                                                          PyExc_RuntimeError);
  python::BindVariable(module);
  python::BindDeviceArray(module);
  python::BindProgram(module);
  python::BindBuilder(module);
  python::BindOpenMp(module);
  python::BindImporters(module, error);
}
