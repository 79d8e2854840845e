#include "hlir/operator.h"

#include <array>
#include <utility>

#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

const Registry& Operators() {
  static const Registry registry = [] {
    Registry all;
    AddSourceOperators(all);
    AddPointwiseOperators(all);
    AddReductionOperators(all);
    AddLayoutOperators(all);
    AddIndexingOperators(all);
    AddComputeOperators(all);
    AddElementaryOperators(all);
    AddRandomOperators(all);
    AddScanOperators(all);
    AddOrderingOperators(all);
    AddPaddingOperators(all);
    AddScatterOperators(all);
    AddNormalisationOperators(all);
    AddPoolingOperators(all);
    AddResizeOperator(all);
    AddLinearAlgebraOperators(all);
    AddProductOperators(all);
    AddConvolutionOperators(all);
    AddArrayOperators(all);
    AddControlOperators(all);
    AddSparseOperators(all);

    return all;
  }();
  return registry;
}

Index Distance(Index a, Index b) { return Max(a - b, b - a); }

}  // namespace

Values Apply(Graph& graph, const Operation& operation, std::span<const Value> values) {
  const auto strategy = Operators().find(operation.name);
  if (strategy == Operators().end()) Fail("there is no operator '{}'", operation.name);
  graph.operation_names.push_back(operation.name);
  return strategy->second(OpContext(graph, operation, values));
}

DType DefaultDType(const Argument& number) {
  if (std::holds_alternative<bool>(number)) return Bool();
  if (std::holds_alternative<uint64_t>(number)) return DType::kUInt64;
  return std::holds_alternative<double>(number) ? DType::kFloat64 : DType::kInt64;
}

OpContext::OpContext(Graph& graph, const Operation& operation, std::span<const Value> values)
    : graph_(graph),
      operation_(operation),
      values_(values),
      number_(static_cast<int>(graph.operation_names.size()) - 1) {
  for (const Argument& operand : operation.operands) {
    if (const auto* id = std::get_if<ValueId>(&operand)) traced_ |= values[id->number].traced;
  }
}

const Argument& OpContext::ArgumentAt(size_t i) const {
  Require(i < operand_count(), "lacks operand {}", i);
  return operation_.operands[i];
}

Kind OpContext::KindOf(size_t i) const {
  const auto* id = std::get_if<ValueId>(&ArgumentAt(i));
  return id ? values_[id->number].kind : Kind::kDense;
}

Value OpContext::AnyOperand(size_t i) const {
  const Argument& operand = ArgumentAt(i);
  if (const auto* id = std::get_if<ValueId>(&operand)) return values_[id->number];
  return {.dtype = DefaultDType(operand), .uniform = Number(operand, DefaultDType(operand))};
}

Value OpContext::OperandOf(size_t i, Kind kind) const {
  constexpr std::array<std::string_view, 3> kKinds = {"a tensor", "a tensor array", "sparse rows"};
  Require(KindOf(i) == kind, "needs {}, got {}", kKinds[static_cast<size_t>(kind)],
          kKinds[static_cast<size_t>(KindOf(i))]);
  return AnyOperand(i);
}

Value OpContext::Operand(size_t i, Domain domain) const {
  Value value = OperandOf(i, Kind::kDense);
  RequireDomain(value.dtype, domain);
  return value;
}

Values OpContext::OperandsAlike(Domain domain, size_t first, size_t count) const {
  ArgumentAt(count == std::dynamic_extent ? first : first + count - 1);
  const auto operands = std::span(operation_.operands).subspan(first, count);
  std::optional<DType> shared;
  DType fallback = Bool();
  for (const Argument& operand : operands) {
    if (std::holds_alternative<ValueId>(operand)) {
      const DType dtype = Operand(&operand - operation_.operands.data()).dtype;
      Require(shared.value_or(dtype) == dtype,
              "operands must have one dtype, got {} and {}; use cast", shared.value_or(dtype),
              dtype);
      shared = dtype;
    } else {
      fallback = std::max(fallback, DefaultDType(operand));
    }
  }
  const DType dtype = shared.value_or(fallback);
  RequireDomain(dtype, domain);
  Values values;
  for (const Argument& operand : operands) {
    const auto* id = std::get_if<ValueId>(&operand);
    values.push_back(id ? values_[id->number]
                        : Value{.dtype = dtype, .uniform = Number(operand, dtype)});
  }
  return values;
}

Expr OpContext::Number(const Argument& number, DType dtype) const {
  const auto limit = [&](long double end) { return ir::ToReal(dtype, ir::FromReal(dtype, end)); };
  const auto* size = std::get_if<Index>(&number);
  if (size && !size->IsConstant()) {
    if (!IsFloat(dtype) && dtype != DType::kInt64) {
      const std::string_view text = "the size {} is outside the range of {}";
      RequireAtMost(dtype == Bool() ? 0 : static_cast<int64_t>(limit(-1e30L)), *size, text, *size,
                    dtype);
      RequireAtMost(*size, static_cast<int64_t>(limit(1e18L)), text, *size, dtype);
    }
    return Cast(Expr(size->node()), dtype);
  }
  long double value = size ? static_cast<long double>(size->constant()) : 0;
  if (const auto* truth = std::get_if<bool>(&number)) value = *truth;
  if (const auto* large = std::get_if<uint64_t>(&number)) value = static_cast<long double>(*large);
  if (const auto* real = std::get_if<double>(&number)) {
    Require(IsFloat(dtype), "the real number {} cannot stand for {}; use cast", *real, dtype);
    value = *real;
  }
  Require(IsFloat(dtype) || limit(value) == value, "the number {} is outside the range of {}",
          ToString(number), dtype);
  return ir::Constant(context(), dtype, value);
}

const Argument& OpContext::Attribute(std::string_view attribute) const {
  const auto found = operation_.attributes.find(attribute);
  Require(found != operation_.attributes.end(), "lacks the attribute {}", attribute);
  return found->second;
}

size_t OpContext::Axis(Index axis, size_t rank) const {
  const auto count = static_cast<int64_t>(rank);
  Require(axis.IsConstant() && axis.constant() >= -count && axis.constant() < count,
          "axis {} is outside [{}, {})", axis, -count, count);
  return static_cast<size_t>(axis.constant() + (axis.constant() < 0 ? count : 0));
}

size_t OpContext::Choice(std::string_view attribute,
                         std::initializer_list<std::string_view> choices) const {
  const auto& given = Get<std::string>(attribute);
  const auto* found = std::ranges::find(choices, given);
  Require(found != choices.end(), "{} must be one of '{}', got '{}'", attribute,
          Join(choices, "', '"), given);
  return found - choices.begin();
}

std::vector<size_t> OpContext::Axes(std::string_view attribute, size_t rank) const {
  std::vector<size_t> axes;
  for (const Index given : Get<Indices>(attribute)) {
    const size_t axis = Axis(given, rank);
    Require(!std::ranges::contains(axes, axis), "axis {} is listed twice in {}", axis,
            Get<Indices>(attribute));
    axes.push_back(axis);
  }
  return axes;
}

void OpContext::RequireDomain(DType dtype, Domain domain) const {
  const std::array<std::pair<bool, std::string_view>, 6> rules = {{
      {true, ""},
      {dtype != Bool(), "an integer or float"},
      {IsFloat(dtype), "a float"},
      {IsInteger(dtype), "an integer"},
      {!IsFloat(dtype), "an integer or bool"},
      {dtype == Bool(), "the bool"},
  }};
  const auto& [holds, wanted] = rules[static_cast<size_t>(domain)];
  Require(holds, "needs {} dtype, got {}", wanted, dtype);
}

void OpContext::RequireSizes(const Indices& shape) const {
  Require(shape.size() <= kMaxRank, "rank {} is above the limit of {}", shape.size(), kMaxRank);
  long double elements = 1;
  for (const Index size : shape) {
    RequireAtMost(0, size, "sizes cannot be negative, got {}", shape);
    if (size.IsConstant())
      elements *= static_cast<long double>(std::max<int64_t>(size.constant(), 1));
  }
  Require(elements <= kMaxSize, "shape {} is above the limit of 2^48 elements", shape);
}

Expr OpContext::Checked(Expr result, Expr ok, const std::string& text, Expr shown,
                        Index bound) const {
  const int message = context().AddMessage(name() + ": " + text);
  return Check(result, ok, message, shown ? shown : Expr(context(), 0), Expr(context(), bound));
}

Value OpContext::Compute(const Indices& shape,
                         const std::function<Expr(const Indices&)>& element) const {
  return Reduce(Op::kAdd, shape, {}, element);
}

Value OpContext::Reduce(Op combine, const Indices& shape, const Indices& extents,
                        const std::function<Expr(const Indices&)>& element) const {
  Indices all = shape;
  all.append_range(extents);
  if (traced_) {
    Require(all.empty(),
            "inside a compute body it takes single elements, such as x[i, j], "
            "but got a tensor of shape {}",
            all);
    return Traced(element({}));
  }
  RequireSizes(shape);
  Indices indices = AxesOf(context(), all);
  for (Index& index : indices) {
    if (index.extent() == 1) index = 0;
  }
  return Define(combine, shape, extents, element(indices));
}

Value OpContext::Define(Op combine, const Indices& shape, const Indices& extents, Expr body) const {
  const Buffer* buffer = graph_.NewTensor(body.dtype(), shape);
  graph_.definitions.push_back({buffer, body, extents, combine, {number_}});
  const bool uniform =
      extents.empty() && (body.Is(Op::kConst) || (IsAlgebra(body.op()) && body->uses.empty()));
  return {body.dtype(), shape, buffer, uniform ? body : Expr()};
}

Value OpContext::Scanned(Op combine, const Indices& shape, Scan scan,
                         const std::function<Expr(const Indices&)>& element) const {
  Require(!traced_, "cannot be used inside a compute body");
  Value result = Compute(shape, element);
  if (shape.empty() || shape[scan.axis] == 1) return result;
  graph_.definitions.back().combine = combine;
  graph_.definitions.back().scan = scan;
  result.uniform = {};
  return result;
}

Index OpContext::NewSymbol() const {
  return unbound_symbols_.emplace_back(
      context().Symbol(DataSymbolName(first_result(), symbol_count_++)));
}

Value OpContext::NewResult(Value like) const {
  like.uniform = {};
  if (like.kind == Kind::kDense) {
    for (Index& size : like.shape) size = size == kVaries ? NewSymbol() : size;
    RequireSizes(like.shape);
  }
  like.buffer = graph_.NewTensor(like.dtype, like.kind == Kind::kDense ? like.shape : Indices());
  return like;
}

Call& OpContext::Invoke(Routine routine, const Values& operands, const Indices& sizes,
                        const Values& results) const {
  Require(!traced_, "cannot be used inside a compute body");
  Call call{.routine = routine, .sizes = sizes, .user = name(), .operation = number_};
  for (const Value& operand : operands)
    call.operands.push_back(operand.buffer ? operand.buffer : Compute({}, operand).buffer);
  for (const Value& result : results) {
    for (int axis = 0; std::cmp_less(axis, result.buffer->shape.size()); ++axis) {
      if (std::erase(unbound_symbols_, result.shape[axis]) == 0) continue;
      call.bindings.push_back({result.shape[axis], static_cast<int>(call.results.size()), axis});
    }
    call.results.push_back(result.buffer);
  }
  call.definitions = graph_.definitions.size();
  call.requirements = graph_.requirements.size();
  return graph_.calls.emplace_back(std::move(call));
}

std::string OpContext::Part(Message& message, Index size) {
  message.values.push_back(size);
  return {kBlank};
}

std::string OpContext::Part(Message& message, const Indices& sizes) {
  return "[" + Join(sizes, ", ", [&](Index size) { return Part(message, size); }) + "]";
}

std::string OpContext::Interpolate(std::string_view format,
                                   std::span<const std::string> parts) const {
  std::string text = name() + ": ";
  for (const std::string& part : parts) {
    const size_t at = format.find("{}");
    text.append(format.substr(0, at)).append(part);
    format.remove_prefix(at + 2);
  }
  return text.append(format);
}

void OpContext::Refuse(const Message& message) const {
  std::vector<std::string> values;
  values.reserve(message.values.size());
  for (const Index value : message.values) values.push_back(ToString(value));
  throw Error(FillBlanks(message.text, values));
}

void OpContext::RequireNonNegative(Index margin, Message message) const {
  if (ir::ProvesNonNegative(margin)) return;
  if (ir::ProvesAtMost(margin, -1)) Refuse(message);
  graph_.requirements.push_back({margin, std::move(message)});
}

Indices BroadcastShapes(const OpContext& op, const Indices& a, const Indices& b) {
  Indices shape(std::max(a.size(), b.size()));
  for (size_t i = 1; i <= shape.size(); ++i) {
    const Index x = i <= a.size() ? a[a.size() - i] : 1;
    const Index y = i <= b.size() ? b[b.size() - i] : 1;
    const Index mismatch = Min(Distance(x, y), Min(BroadcastStep(x), BroadcastStep(y)));
    op.RequireAtMost(mismatch, 0, "shapes {} and {} do not broadcast", a, b);
    shape[shape.size() - i] = BroadcastSize(x, y);
  }
  return shape;
}

Indices BroadcastIndices(const Indices& operand, const Indices& result, const Indices& indices) {
  Indices into;
  for (size_t i = result.size() - operand.size(); i < result.size(); ++i) {
    const Index size = operand[into.size()];
    into.push_back(size == result[i] ? indices[i] : indices[i] * BroadcastStep(size));
  }
  return into;
}

}  // namespace tenfuse::hlir
