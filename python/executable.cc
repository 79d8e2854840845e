#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "casters.h"
#include "lock.h"

namespace tenfuse::python {
namespace {

using namespace nb::literals;

// The arguments of one call, as tensors in the program's order.
class Call {
 public:
  // `kwargs` may be null.
  Call(const Program& program, const nb::tuple& args, nb::handle kwargs) {
    inputs_.reserve(args.size());
    for (const nb::handle array : args) {
      inputs_.push_back(views_.View(array, [&] {
        const std::vector<std::string> names = program.InputNames();
        return inputs_.size() < names.size() ? "input '" + names[inputs_.size()] + "'"
                                             : "an extra input";
      }));
    }
    if (!args.empty()) first_ = args[0];
    if (!kwargs || nb::len(kwargs) == 0) return;
    std::map<std::string, Tensor> named;
    for (const auto [key, array] : nb::borrow<nb::dict>(kwargs)) {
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
      const Unlocked unlocked;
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
    const Unlocked unlocked;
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

ternaryfunc call_through_nanobind = nullptr;

// A call with no keywords skips nanobind's dispatch, which takes longer than a small kernel.
PyObject* CallDirectly(PyObject* self, PyObject* args, PyObject* kwargs) noexcept {
  if (kwargs || !nb::inst_ready(self)) return call_through_nanobind(self, args, kwargs);
  try {
    const Executable& executable = *nb::inst_ptr<Executable>(self);
    return Call(executable.program(), nb::borrow<nb::tuple>(args), {})
        .Run(executable)
        .release()
        .ptr();
  } catch (...) {
    // Only a function of nanobind's turns it into Python's exception.
    const auto raise = [thrown = std::current_exception()] { std::rethrow_exception(thrown); };
    return PyObject_CallNoArgs(nb::cpp_function(raise).ptr());
  }
}

Executable CompileProgram(const Program& program, const std::string& target,
                          std::optional<int> threads, bool fuse,
                          std::optional<nb::callable> progress = {}, double tune = 0,
                          const std::vector<nb::object>& examples = {}) {
  if (tune > 0 && !progress)
    progress = nb::borrow<nb::callable>(
        nb::module_::import_("tenfuse.progress").attr("ProgressBar")("tuning"));
  CompileOptions options{target, threads.value_or(0), fuse, nullptr, tune};
  if (progress) {
    options.progress = [&](double share) {
      const Locked locked;
      CallBack(*progress, nb::make_tuple(share));
    };
  }
  ArrayViews views;
  for (const nb::object& example : examples)
    options.examples.push_back(views.View(example, [] { return "an example"; }));
  const Unlocked unlocked;
  return Compile(program, options);
}

// It compiles again where it arrives, for the processor and the threads that are there.
void MakePicklable(nb::class_<Executable>& type) {
  type.def("__getstate__", [](const Executable& executable) {
    const CompileOptions& options = executable.options();
    return nb::make_tuple(executable.program(), options.target.name(), options.threads,
                          options.fuse);
  });
  type.def("__setstate__", [](Executable& executable, const nb::tuple& state) {
    new (&executable) Executable(CompileProgram(nb::cast<const Program&>(state[0]),
                                                nb::cast<std::string>(state[1]),
                                                nb::cast<int>(state[2]), nb::cast<bool>(state[3])));
  });
}

nb::object Explain(const Executable& executable, bool verbose) {
  std::string text;
  {
    const Unlocked unlocked;
    text = executable.Explain(verbose);
  }
  return nb::module_::import_("tenfuse.explanation").attr("Explanation")(Text(text), executable);
}

void BindProfile(nb::module_& module) {
  nb::class_<Profile> profile(module, "Profile", "Where the time of one call went.");
  nb::class_<Profile::Kernel>(profile, "Kernel", "Its totals, over all the times that it ran.")
      .def_ro("number", &Profile::Kernel::number)
      .def_ro("operators", &Profile::Kernel::operators)
      .def_ro("runs", &Profile::Kernel::runs)
      .def_ro("seconds", &Profile::Kernel::seconds)
      .def_ro("bytes", &Profile::Kernel::bytes)
      .def_ro("flops", &Profile::Kernel::flops);
  profile.def_ro("seconds", &Profile::seconds)
      .def_ro("kernels", &Profile::kernels)
      .def("__repr__", &Profile::ToString)
      .def("save_trace", &Profile::SaveTrace, "path"_a, "As JSON that ui.perfetto.dev opens.");
}

}  // namespace

void BindExecutable(nb::module_& module) {
  BindProfile(module);
  nb::class_<Executable> type(module, "Executable",
                              "A compiled program, for every size of its symbols.");
  MakePicklable(type);
  type.def("__call__", Run, "inputs"_a, "out"_a = nb::none(), "named"_a,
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
      .def(
          "profile",
          [](const Executable& executable, const nb::args& args, const nb::kwargs& kwargs) {
            const Call call(executable.program(), args, kwargs);
            const Unlocked unlocked;
            return executable.Profile(call.inputs());
          },
          "Each kernel's time, bytes and arithmetic, in the median of several calls.")
      .def("explain", Explain, "verbose"_a = false,
           nb::sig("def explain(self, verbose: bool = False) -> tenfuse.explanation.Explanation"),
           "Each kernel's operators, schedule and traffic. With `verbose`, also its loop nests.")
      .def(
          "dot", [](const Executable& executable) { return Text(executable.Dot()); },
          "The graph with a box around each kernel, in Graphviz's language.")
      .def("source", &Executable::Source, nb::call_guard<Unlocked>(),
           "The generated LLVM IR or CUDA source.")
      .def("export", &Executable::Export, "path"_a, nb::call_guard<Unlocked>(),
           "Writes the compiled code and the weights, for a C or C++ application to run.")
      .def_prop_ro("program", &Executable::program, nb::rv_policy::copy)
      .def_prop_ro("kernel_count", &Executable::KernelCount)
      .def_prop_ro("threads", &Executable::threads);

  call_through_nanobind =
      std::exchange(reinterpret_cast<PyTypeObject*>(type.ptr())->tp_call, CallDirectly);

  module.def("compile", CompileProgram, "program"_a, "target"_a = "cpu", "threads"_a = nb::none(),
             nb::kw_only(), "fuse"_a = true, "progress"_a = nb::none(), "tune"_a = 0,
             "examples"_a = nb::tuple(),
             "Compiles once, for every size of the program's symbols. `progress` is called with "
             "the share of the work that is done. `tune` is the seconds to spend on timing other "
             "schedules, on `examples` or on inputs that it makes up.");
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

}  // namespace tenfuse::python
