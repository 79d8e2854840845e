#include "hlir/manual/define.h"

#include "hlir/manual/nest.h"

namespace tenfuse::hlir {
namespace {

const Definition* Find(std::span<const Definition> definitions, const Buffer* buffer) {
  const auto found = std::ranges::find(definitions, buffer, &Definition::buffer);
  return found == definitions.end() ? nullptr : &*found;
}

// Takes in the reductions that its body only reads, so that nested ones become one.
void Absorb(Definition& definition, std::span<const Definition> others) {
  while (definition.body.Is(Op::kLoad) && definition.body.guard().IsConstant(1)) {
    const Definition* inner = Find(others, definition.body->buffer);
    if (!inner || !inner->IsReduction() ||
        (definition.IsReduction() && inner->combine != definition.combine))
      return;
    Indices point = definition.body.indices();
    for (const Index extent : inner->reduce_extents) {
      point.push_back(definition.body.context().Axis(definition.Extents().size(), extent));
      definition.reduce_extents.push_back(extent);
    }
    definition.body = Substitute(inner->body, inner->Axes(), point);
    definition.combine = inner->combine;
  }
}

Value Add(const OpContext& op, const Definition& like, Pin pin) {
  Value value = op.Define(like.combine, like.buffer->shape, like.reduce_extents, like.body);
  op.graph().definitions.back().pin = pin;
  return value;
}

// A tensor of its own for the schedule to fill. One that no loops of ours compute is copied.
const Buffer* AddStaged(const OpContext& op, const Buffer* source, bool computes) {
  Definition staged{source, ir::Load(source, AxesOf(op.context(), source->shape))};
  const Definition* maker = computes ? Find(op.graph().definitions, source) : nullptr;
  if (!maker || maker->scan) return Add(op, staged, Pin::kCopy).buffer;
  staged = *maker;
  Absorb(staged, op.graph().definitions);
  const Buffer* buffer = Add(op, staged, Pin::kLoops).buffer;
  op.graph().definitions.back().operations = staged.operations;
  return buffer;
}

}  // namespace

Value DefineScheduled(const OpContext& op, const Indices& shape, Expr body, size_t first) {
  std::vector<Definition>& definitions = op.graph().definitions;
  const auto own = std::span(definitions).subspan(first);
  std::vector<Expr> sums = Collect(body, Op::kLoad);
  std::erase_if(sums, [&](Expr load) { return !Find(own, load->buffer); });
  op.Require(sums.size() <= 1,
             "a schedule takes one reduction, or several that nest; compute the others first");
  Definition nest{op.context().NewBuffer("", body.dtype(), shape), sums.empty() ? body : sums[0]};
  Absorb(nest, own);

  const auto schedule = std::make_shared<ManualSchedule>(op.Get<std::string>("schedule"));
  for (const ManualStep& step : ParseSteps(schedule->steps)) {
    if (step.name != "compute_at" && step.name != "cache") continue;
    const Buffer* source = op.Operand(shape.size() + 1 + schedule->staged.size()).buffer;
    op.Require(source && nest.body.Reads(source), "{}: the loops do not read that tensor",
               step.name);
    const Buffer* staged =
        schedule->staged.emplace_back(AddStaged(op, source, step.name != "cache"));
    nest.body = ReplaceLoads(nest.body, [&](Expr load) {
      return load->buffer == source ? ir::Load(staged, load.indices(), load.guard()) : Expr();
    });
  }
  Value result = Add(op, nest, Pin::kLoops);
  definitions.back().schedule = schedule;
  ApplySteps(definitions.back());
  if (sums.empty()) return result;
  ir::Rewriter finish;
  finish.Replace(sums[0], ir::Load(result.buffer, AxesOf(op.context(), shape), sums[0].guard()));
  return op.Define(Op::kAdd, shape, {}, finish(body));
}

}  // namespace tenfuse::hlir
