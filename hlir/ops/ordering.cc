#include "hlir/ops/shapes.h"

namespace tenfuse::hlir {
namespace {

Values SortWhole(const OpContext& op) {
  const Value x = op.Operand(0);
  const size_t axis = op.AxisOf(x);
  return Sorted(op, x, axis, !op.Get<bool>("is_ascend"), AroundAxis(x.shape, axis)[1]);
}

Values Sort(const OpContext& op) { return {SortWhole(op)[0]}; }

Values ArgSort(const OpContext& op) {
  const Values results = SortWhole(op);
  return {results[1], results[2]};
}

Values TopK(const OpContext& op) {
  const Value x = op.Operand(0);
  const size_t axis = op.AxisOf(x);
  const Index k = op.Get<Index>("k");
  op.RequireAtMost(1, k, "k must be at least 1, got {}", k);
  const Values results =
      Sorted(op, x, axis, op.Get<bool>("largest"), Min(k, AroundAxis(x.shape, axis)[1]));
  return {results[0], results[1]};
}

Values KthValue(const OpContext& op) {
  const Value x = op.Operand(0);
  const size_t axis = op.AxisOf(x);
  const Index k = op.Get<Index>("k");
  Indices sizes = AroundAxis(x.shape, axis);
  const std::string_view text = "k must be in [1, {}], got {}";
  op.Require(!k.IsConstant() || k.constant() >= 1, text, sizes[1], k);
  op.RequireAtMost(1, k, text, sizes[1], k);
  op.RequireAtMost(k, sizes[1], text, sizes[1], k);
  sizes.push_back(k - 1);
  const Indices shape = op.Get<bool>("keepdim") ? With(x.shape, axis, 1) : Without(x.shape, axis);
  Values results = {op.NewResult({x.dtype, shape}), op.NewResult({DType::kInt64, shape})};
  op.Invoke(Routine::kSelect, {x}, sizes, results);
  return results;
}

}  // namespace

void AddOrderingOperators(Registry& registry) {
  registry["sort"] = Sort;
  registry["argsort"] = ArgSort;
  registry["top_k"] = TopK;
  registry["kthvalue"] = KthValue;
}

}  // namespace tenfuse::hlir
