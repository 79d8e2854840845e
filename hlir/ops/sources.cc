// Operators that read no tensor.
#include <cmath>

#include "hlir/operator.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

Values CreateInput(const OpContext& op) {
  const auto& shape = op.Get<Indices>("shape");
  op.RequireSizes(shape);
  const DType dtype = op.Get<DType>("dtype");
  const Buffer* buffer = op.context().NewBuffer(op.Get<std::string>("name"), dtype, shape);
  op.graph().inputs.push_back(buffer);
  return {{dtype, shape, buffer}};
}

Values ConstantTensor(const OpContext& op) {
  const auto& shape = op.Get<Indices>("shape");
  op.RequireSizes(shape);
  const DType dtype = op.Get<DType>("dtype");
  const auto& data = op.Get<std::shared_ptr<ConstantData>>("data");
  op.Require(data->dtype() == dtype && ir::Product(shape) == data->size(),
             "the elements are not those of {} {}", dtype, shape);
  if (data->size() == 1) {
    const Expr element = FromBits(op.context(), dtype, ir::ReadScalar(dtype, data->Get().get(), 0));
    return {op.Compute(shape, [&](const Indices&) { return element; })};
  }
  const Buffer* buffer = op.graph().NewTensor(dtype, shape);
  op.graph().constants.push_back({buffer, data});
  return {{dtype, shape, buffer}};
}

Values FillConstant(const OpContext& op) {
  const Argument& value = op.Attribute("value");
  const DType dtype = op.Has("dtype") ? op.Get<DType>("dtype") : DefaultDType(value);
  const bool converts = std::holds_alternative<double>(value) || dtype == Bool();
  const Expr element = Cast(op.Number(value, converts ? DefaultDType(value) : dtype), dtype);
  return {op.Compute(op.Get<Indices>("shape"), [&](const Indices&) { return element; })};
}

std::optional<Index> WholeNumber(const Argument& number) {
  if (const auto* size = std::get_if<Index>(&number)) return *size;
  const auto* real = std::get_if<double>(&number);
  if (real && std::trunc(*real) == *real && std::fabs(*real) <= kMaxSize) {
    return static_cast<int64_t>(*real);
  }
  return {};
}

Values Arange(const OpContext& op) {
  const DType dtype = op.Get<DType>("dtype");
  op.RequireDomain(dtype, Domain::kNumber);
  const auto start = WholeNumber(op.Attribute("start"));
  const auto stop = WholeNumber(op.Attribute("stop"));
  const auto step = WholeNumber(op.Attribute("step"));
  op.Require(step != Index(0), "step cannot be 0");
  if (start && stop && step) {
    const Index direction = step->range().max < 0 ? -1 : 1;
    op.RequireAtMost(1, *step * direction, "a symbolic step must be positive, got {}", *step);
    const Index length = Max(CeilDiv((*stop - *start) * direction, *step * direction), 0);
    return {op.Compute({length}, [&](const Indices& i) {
      return Cast(Expr(op.context(), *start + i[0] * *step), dtype);
    })};
  }
  const auto real = [&](std::string_view name) {
    const Expr number = op.Number(op.Attribute(name), DType::kFloat64);
    op.Require(number.Is(Op::kConst), "a symbolic {} needs whole numbers beside it", name);
    return static_cast<double>(ir::ToReal(DType::kFloat64, number->value));
  };
  const double length = std::ceil((real("stop") - real("start")) / real("step"));
  op.Require(length <= kMaxSize, "from {} to {} by {} has no length up to 2^48", real("start"),
             real("stop"), real("step"));
  return {op.Compute({static_cast<int64_t>(std::max(length, 0.0))}, [&](const Indices& i) {
    return Cast(Cast(Expr(op.context(), i[0]), DType::kFloat64) * real("step") + real("start"),
                dtype);
  })};
}

Values ShapeOf(const OpContext& op) {
  const Indices shape = op.Operand(0).shape;
  return {op.Compute({std::ssize(shape)}, [&](const Indices& i) {
    Expr size(op.context(), 0);
    for (int64_t axis = std::ssize(shape); axis-- > 0;)
      size = Select(IsLess(op.context(), i[0], axis + 1), Expr(op.context(), shape[axis]), size);
    return size;
  })};
}

}  // namespace

void AddSourceOperators(Registry& registry) {
  registry["create_input"] = CreateInput;
  registry["constant"] = ConstantTensor;
  registry["fill_constant"] = FillConstant;
  registry["arange"] = Arange;
  registry["shape"] = ShapeOf;
}

}  // namespace tenfuse::hlir
