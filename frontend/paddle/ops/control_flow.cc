// Blocks and tensor arrays. A block hands on its results by writing to outer variables.
#include "frontend/paddle/operators.h"
#include "frontend/paddle/scope.h"

namespace tenfuse::paddle {
namespace {

std::set<std::string> WrittenBy(const std::vector<Block>& blocks) {
  std::set<std::string> outer;
  for (const Block& block : blocks) {
    for (const Operation& operation : block.operations) {
      std::set<std::string> written = WrittenBy(operation.blocks);
      written.insert(operation.outputs.begin(), operation.outputs.end());
      std::ranges::set_difference(written, block.locals, std::inserter(outer, outer.end()));
    }
  }
  return outer;
}

const std::vector<Block>& Blocks(Node& n, size_t count) {
  if (n.stored.blocks.size() != count)
    Fail("needs {} blocks, got {}", count, n.stored.blocks.size());
  // A .pdmodel lists what the block reads, and what training has to keep.
  n.Ignore({"X", "Input", "skip_eager_deletion_vars"});
  return n.stored.blocks;
}

Variables Read(const Scope& scope, const Names& names) {
  Variables values;
  for (const std::string& name : names) values.push_back(scope.Get(name).variable);
  return values;
}

void Write(Scope& scope, const Names& names, const Variables& values) {
  for (size_t i = 0; i < names.size(); ++i) scope.Bind(names[i], values[i]);
}

// What a .pdmodel gives to a variable that only a later loop or branch defines.
bool IsUndefined(const Value& value) {
  constexpr float kMark = 1.77113e27F;
  const Reals reals = RealsOf(value).value_or(Reals());
  return reals.size() == 1 && static_cast<float>(reals[0]) == kMark;
}

// In place of an undefined value, one that fits where it meets a defined one.
Variable Placeholder(const Variable& like) {
  NetBuilder b = like.builder();
  if (like.kind() == Tensor::Kind::kArray) return b.CreateArray(like.dtype());
  Shape shape = like.shape();
  std::ranges::replace_if(shape, [](const Size& size) { return !size.IsConstant(); }, 0);
  return b.FillConstant(shape, 0, "", like.dtype());
}

Results Branch(Node& n, const Block& if_true, const Block& if_false) {
  // Only the branch that is taken need make sense.
  if (n.ValueOf("Cond").constant) {
    n.scope.Run(n.Flag("Cond") ? if_true : if_false);
    return Values();
  }
  Names names;
  Variables first;
  const auto run_first = [&] {
    Scope inner = n.scope.Nested();
    inner.Run(if_true);
    for (const std::string& name : WrittenBy(n.stored.blocks)) {
      if (inner.Find(name)) names.push_back(name);
    }
    return first = Read(inner, names);
  };
  const auto run_second = [&] {
    Scope inner = n.scope.Nested();
    inner.Run(if_false);
    for (size_t i = 0; i < names.size(); ++i) {
      const Value* value = inner.Find(names[i]);
      if (!value || IsUndefined(*value)) inner.Bind(names[i], Placeholder(first[i]));
    }
    return Read(inner, names);
  };
  const Variables results = n.b.Cond(n["Cond"], run_first, run_second);
  Write(n.scope, names, results);
  return Values();
}

Results If(Node& n) { return Branch(n, Blocks(n, 2)[0], Blocks(n, 2)[1]); }

Results ConditionalBlock(Node& n) {
  if (!n.Flag("is_scalar_condition")) Fail("only a scalar condition is supported");
  return Branch(n, Blocks(n, 1)[0], {});
}

Results SelectInput(Node& n) {
  const Values choices = n.List("X");
  if (choices.size() != 2) Fail("needs 2 inputs, got {}", choices.size());
  if (n.ValueOf("Mask").constant) return choices[n.Flag("Mask")];
  const auto chosen = [&](size_t i) {
    return Variables{IsUndefined(choices[i]) ? Placeholder(choices[1 - i].variable)
                                             : choices[i].variable};
  };
  return n.b.Cond(As(n["Mask"], Bool()), [&] { return chosen(1); }, [&] { return chosen(0); });
}

// Traces steps only to learn the types of their results. The builder withdraws a branch that
// throws.
Variables Rehearse(NetBuilder& b, const NetBuilder::Branch& steps) {
  struct Learnt : std::exception {};
  Variables results;
  const auto abandoned = [&]() -> Variables {
    results = steps();
    throw Learnt();
  };
  try {
    b.Cond(b.FillConstant({}, true), abandoned, abandoned);
  } catch (const Learnt&) {  // NOLINT(bugprone-empty-catch)
  }
  return results;
}

Results While(Node& n) {
  const Block& body = Blocks(n, 1)[0];
  const auto condition = std::ranges::find_if(n.stored.inputs, [](const Slot& slot) {
    return slot.variables.size() == 1 && (slot.name.empty() || slot.name == "Condition");
  });
  if (condition == n.stored.inputs.end()) Fail("the condition is missing");
  n.Ignore({"Condition"});
  Names carried = condition->variables;
  for (const std::string& name : WrittenBy(n.stored.blocks)) {
    if (name != carried[0] && n.scope.Find(name)) carried.push_back(name);
  }
  const auto trip = [&](const Values& now) {
    Scope inner = n.scope.Nested();
    for (size_t i = 0; i < carried.size(); ++i) inner.Bind(carried[i], now[i]);
    inner.Run(body);
    const Variables next = Read(inner, carried);
    return With(next, 0, Scalar(next[0]));
  };
  Values first = {Scalar(n.scope.Get(carried[0]).variable)};
  for (const std::string& name : Part(carried, 1)) {
    const Value& value = n.scope.Get(name);
    first.push_back(IsUndefined(value) ? value : value.variable);
  }
  if (std::ranges::any_of(first, IsUndefined)) {
    const Variables likes = Rehearse(n.b, [&] { return trip(first); });
    for (size_t i = 0; i < first.size(); ++i) {
      if (IsUndefined(first[i])) first[i] = Placeholder(likes[i]);
    }
  }
  Write(
      n.scope, carried,
      n.b.WhileLoop([](const Variables& now) { return now[0]; },
                    [&](const Variables& now) { return trip(Results(now)); }, VariablesOf(first)));
  return Values();
}

Results ArrayToTensor(Node& n) {
  const Variables results = n.b.ArrayToTensor(n["X"], n.Int("axis"), n.Flag("use_stack"));
  return {results[0], As(results[1], Int(32))};
}

}  // namespace

void AddControlFlow(Table& table) {
  Add(table, Folding::kNever,
      {
          {"if|", "Cond", If},
          {"|conditional_block", "Cond", ConditionalBlock},
          {"select_input", "Mask X", SelectInput},
          {"while", "Condition", While},

          {"create_array", "", [](Node& n) { return n.b.CreateArray(n.Type("dtype")); }},
          {"array_write|write_to_array", "Array X I",
           [](Node& n) { return n.b.ArrayWrite(n["X"], n["I"], n["Array"]); }},
          {"array_read|read_from_array", "X I",
           [](Node& n) { return n.b.ArrayRead(n["X"], n["I"]); }},
          {"array_length|lod_array_length", "X", [](Node& n) { return n.b.ArrayLength(n["X"]); }},
          {"array_to_tensor|tensor_array_to_tensor", "X", ArrayToTensor},
      });
}

}  // namespace tenfuse::paddle
