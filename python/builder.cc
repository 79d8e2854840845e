#include "lock.h"
#include "reference.h"

namespace tenfuse::python {
namespace {

using namespace nb::literals;
using B = NetBuilder;

Operand BodyResult(nb::handle result) {
  if (const auto operand = ToOperand(result)) return *operand;
  throw Error(std::string("compute: a body must return an element or a number, got ") +
              nb::inst_name(result).c_str());
}

B::Variables BodyResults(const char* user, nb::handle results) {
  if (nb::isinstance<Variable>(results)) return {nb::cast<Variable>(results)};
  if (B::Variables variables; nb::try_cast(results, variables)) return variables;
  throw Error(std::string(user) + ": a function must return variables, got " +
              nb::repr(results).c_str());
}

nb::object CallWith(const nb::callable& function, B::Variables arguments) {
  return CallBack(function, nb::tuple(nb::cast(std::move(arguments))));
}

Variable Compute(B& b, const Shape& shape, const nb::callable& body, B::Text name,
                 const std::optional<Schedule>& schedule) {
  return b.Compute(
      shape, [&](const B::Variables& i) { return BodyResult(CallWith(body, i)); }, name, schedule);
}

B::Variables Cond(B& b, const Variable& predicate, const nb::callable& if_true,
                  const nb::callable& if_false) {
  return b.Cond(
      predicate, [&] { return BodyResults("cond", CallBack(if_true)); },
      [&] { return BodyResults("cond", CallBack(if_false)); });
}

B::Variables WhileLoop(B& b, const nb::callable& condition, const nb::callable& body,
                       const B::Variables& values) {
  const auto predicate = [&](const B::Variables& each) {
    const B::Variables results = BodyResults("while_loop", CallWith(condition, each));
    if (results.size() != 1) throw Error("while_loop: the condition must return one variable");
    return results[0];
  };
  return b.WhileLoop(
      predicate,
      [&](const B::Variables& each) { return BodyResults("while_loop", CallWith(body, each)); },
      values);
}

Program Build(const B& b, const std::optional<std::variant<Variable, B::Variables>>& outputs) {
  if (!outputs) return b.Build();
  const auto* one = std::get_if<Variable>(&*outputs);
  return b.Build(one ? B::Variables{*one} : std::get<B::Variables>(*outputs));
}

void BindBodies(Reference& reference) {
  reference.Section("Your own operators");
  reference.Add("compute", Compute,
                "A tensor whose element at `(i, j, ...)` is `body(i, j, ...)`. A "
                "[schedule](schedules.md) says how its loops run.",
                "shape"_a, "body"_a, "name"_a = "", "schedule"_a = nb::none());
  const auto bind = [&](const char* name, const char* text, auto method) {
    const auto call = [=](B& b, const Operand& extent, const nb::callable& body) {
      return (b.*method)(extent,
                         [&](const Variable& r) { return BodyResult(CallWith(body, {r})); });
    };
    reference.Add(name, call, text, "extent"_a, "body"_a);
  };
#define TENFUSE_BIND(Method, name, text) bind(name, text, &B::Method);
  TENFUSE_TRACED_REDUCTIONS(TENFUSE_BIND)
#undef TENFUSE_BIND

  reference.Section("Control flow",
                    "A predicate is a bool tensor of one element. Values are tensors or tensor "
                    "arrays, and come back as a list.");
  reference
      .Add("cond", Cond,
           "The results of one of two functions, which take no arguments and agree in dtypes and "
           "ranks. Only the chosen one runs.",
           "predicate"_a, "if_true"_a, "if_false"_a)
      .Add("while_loop", WhileLoop,
           "`values = body(*values)` while `condition(*values)`. Sizes may change from trip to "
           "trip.",
           "condition"_a, "body"_a, "values"_a);
}

void BindSchedule(nb::module_& module) {
  using S = Schedule;
  constexpr auto kItself = nb::rv_policy::none;
  const auto names = [](const nb::args& loops) {
    std::vector<std::string> list;
    if (!nb::try_cast(loops, list)) throw Error("schedule: loops go by their names");
    return list;
  };
  nb::class_<S>(module, "Schedule", "How the loops of a `compute` run. Each step returns it.")
      .def(
          "__init__", [=](S* self, const nb::args& loops) { new (self) S(names(loops)); },
          "Names the result's axes, and then those of its reduction.")
      .def("split", &S::Split, "loop"_a, "factor"_a, "outer"_a, "inner"_a, kItself)
      .def("fuse", &S::Fuse, "outer"_a, "inner"_a, "fused"_a, kItself)
      .def(
          "reorder",
          [=](S& self, const nb::args& loops) -> S& { return self.Reorder(names(loops)); }, kItself)
      .def("vectorize", &S::Vectorize, "loop"_a, kItself)
      .def("unroll", &S::Unroll, "loop"_a, kItself)
      .def("parallel", &S::Parallel, "loop"_a, kItself)
      .def("bind", &S::Bind, "loop"_a, "to"_a, kItself)
      .def("compute_at", &S::ComputeAt, "tensor"_a, "loop"_a, kItself)
      .def("cache", &S::Cache, "tensor"_a, "loop"_a, kItself)
      .def("__str__", &S::ToString);
}

}  // namespace

void BindBuilder(nb::module_& module) {
  BindSchedule(module);
  nb::class_<B> builder(module, "NetBuilder", "Builds a Program, one operator at a time.");
  builder.def(nb::init<std::string>(), "name"_a = "program")
      .def("build", Build, "outputs"_a = nb::none(),
           "With no list, the outputs are the results that nothing consumes.");
  Reference reference(builder);
  BindOperators(reference);
  BindBodies(reference);
}

}  // namespace tenfuse::python
