#include "codegen/cuda/values.h"

#include "ir/index_width.h"
#include "support/check.h"
#include "support/text.h"

namespace tenfuse::codegen {
namespace {

using ir::Expr;
using ir::Index;
using ir::Op;

constexpr size_t kLongestInline = 64;

}  // namespace

CudaWriter::CudaWriter(const Function& function) : narrow_(function.narrow) {
  const ir::Block block = {function.tasks};
  const std::vector<Expr> nodes = NodesAboveSizes(block);
  pure_ = PureIndices(nodes);
  for (const Expr e : Expressions(block)) ++readers_[e.node()];
  for (const Expr e : nodes) {
    for (const ir::Node* operand : e->operands) ++readers_[operand];
  }
}

void CudaWriter::Line(std::string_view line) {
  text_ += fmt::format("{:{}}{}\n", "", 2 * scopes_.size(), line);
}

void CudaWriter::Open(std::string_view head) {
  Line(fmt::format("{} {{", head));
  scopes_.emplace_back();
}

void CudaWriter::Close() {
  scopes_.pop_back();
  Line("}");
}

const std::string& CudaWriter::Bind(Index atom, std::string name) {
  return scopes_.back()[atom.node()] = std::move(name);
}

const std::string& CudaWriter::Bind(const ir::Buffer* buffer) {
  return buffers_[buffer] = NewName(buffer->name);
}

void CudaWriter::Invalidate(const ir::Buffer* buffer) {
  for (auto& scope : scopes_) {
    std::erase_if(scope, [&](const auto& entry) { return Expr(entry.first).Reads(buffer); });
  }
}

Code CudaWriter::Value(Expr e) {
  if (e.Is(Op::kConst)) return Literal(e.dtype(), e->value);
  const Code code = Named(e);
  return narrow_ && pure_.contains(e.node()) ? Code{"i64(" + code.text + ")"} : code;
}

Code CudaWriter::Term(Index e) {
  if (!e.IsConstant()) return Named(Expr(e.node()));
  return e.constant() == INT64_MIN ? Literal(DType::kInt64, INT64_MIN)
                                   : Code{std::to_string(e.constant()), e.constant() < 0};
}

std::string CudaWriter::Element(Expr access) {
  const std::string& name = buffers_.at(access->buffer);
  return IsVariable(*access->buffer) ? name
                                     : fmt::format("{}[{}]", name, Term(access.offset()).text);
}

Code CudaWriter::Named(Expr e) {
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(e.node()); found != scope.end()) return {found->second};
  }
  Ensure(!e.Is(Op::kVar) && !e.Is(Op::kSymbol), "each variable is bound before it is used");
  Code code = Spell(e);
  const bool pure = pure_.contains(e.node());
  const bool cheap =
      (pure && (e.Is(Op::kSum) || e.Is(Op::kProduct)) && code.text.size() < kLongestInline / 3) ||
      (e.Is(Op::kLoad) && e->buffer->scope == ir::Scope::kThread && e.guard().IsConstant(1));
  const bool shared = readers_[e.node()] > 1 && !cheap;
  // Neither may be skipped as the untaken side of a `?:`.
  const bool has_effect = e.Is(Op::kCheck) || e.Is(Op::kShuffle);
  if (!shared && code.text.size() <= kLongestInline && !has_effect) return code;
  const std::string name = fmt::format("t{}", value_count_++);
  Line(fmt::format("const {} {} = {};", pure ? IndexType() : CudaType(e.dtype()), name, code.text));
  return {scopes_.back()[e.node()] = name};
}

Code CudaWriter::Spell(Expr e) {
  if (IsAlgebra(e.op())) return Algebra(e);
  if (e.Is(Op::kLoad)) return Load(e);
  if (e.Is(Op::kNonNegative)) return Condition(e.operand(0).AsIndex());
  if (e.Is(Op::kShuffle)) {
    const Code value = Value(e.operand(0));
    return {fmt::format("shuffle({}, {})", value.text, Term(e.operand(1).AsIndex()).text)};
  }
  std::vector<Code> operands;
  operands.reserve(e->operands.size());
  for (const ir::Node* operand : e->operands) operands.push_back(Value(Expr(operand)));
  if (e.Is(Op::kAfter)) return operands[1];
  if (!e.Is(Op::kCheck)) return Operation(e.op(), e.dtype(), e.operand(0).dtype(), operands);
  return {fmt::format("{} ? {} : fail<{}>(failure, step, {}, {}, {})", operands[1].Tight(),
                      operands[0].Tight(), CudaType(e.dtype()), e->value, operands[2].text,
                      operands[3].text),
          true};
}

Code CudaWriter::Load(Expr load) {
  const Code guard = Value(load.guard());
  Code element = {Element(load)};
  if (load.dtype() == Bool()) element = {element.text + " != 0", true};
  if (load.guard().IsConstant(1)) return element;
  return {
      fmt::format("{} ? {} : {}", guard.Tight(), element.Tight(), Literal(load.dtype(), 0).text),
      true};
}

Code CudaWriter::Polynomial(std::span<const ir::Term> terms, int64_t constant, bool pure) {
  std::string text;
  const auto add = [&](int64_t coefficient, const std::string& monomial) {
    text += coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    const std::string digits = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    text += monomial.empty() ? digits : digits == "1" ? monomial : digits + " * " + monomial;
  };
  for (const ir::Term& term : terms) {
    add(term.coefficient, Join(ir::Factors(term.monomial), " * ", [&](const ir::Node* factor) {
          // An index from data may be anything until it is checked, so it has to wrap.
          const Code code = Named(Expr(factor));
          return pure ? code.Tight() : "u64(" + code.text + ")";
        }));
  }
  if (constant != 0 || terms.empty()) add(constant, "");
  return pure ? Code{text, text.find_first_of(" -") != std::string::npos}
              : Code{"i64(" + text + ")"};
}

Code CudaWriter::Condition(Index e) {
  if (!IsPure(e)) return {Term(e).Tight() + " >= 0", true};
  std::vector<ir::Term> above;
  std::vector<ir::Term> below;
  for (const ir::Term& term : Terms(e)) {
    (term.coefficient > 0 ? above : below).push_back({term.monomial, std::abs(term.coefficient)});
  }
  const int64_t slack = ConstantTerm(e) + 1;
  const Code low = Polynomial(below, std::max<int64_t>(-slack, 0), true);
  return {low.text + " < " + Polynomial(above, std::max<int64_t>(slack, 0), true).text, true};
}

Code CudaWriter::Algebra(Expr e) {
  const Index index = e.AsIndex();
  const bool pure = IsPure(index);
  if (e.Is(Op::kSum) || e.Is(Op::kProduct))
    return Polynomial(Terms(index), ConstantTerm(index), pure);
  const std::string_view type = pure ? IndexType() : "i64";
  const Code a = Term(index.operand(0));
  Code b = Term(index.operand(1));
  const auto call = [&](std::string_view function) {
    return Code{fmt::format("{}<{}>({}, {})", function, type, a.text, b.text)};
  };
  if (e.Is(Op::kLeast) || e.Is(Op::kGreatest)) return call(e.Is(Op::kLeast) ? "smaller" : "larger");
  Ensure(e.Is(Op::kQuotient) || e.Is(Op::kRemainder), "the host computes sizes");
  if (index.operand(1).range().min < 1) b = {fmt::format("larger<{}>({}, 1)", type, b.text)};
  if (!pure || index.operand(0).range().min < 0)
    return call(e.Is(Op::kQuotient) ? "floor_quotient" : "floor_remainder");
  // Unsigned division is the cheaper.
  return {fmt::format("{}(u{}({}) {} {})", type, type.substr(1), a.text,
                      e.Is(Op::kQuotient) ? "/" : "%", b.Tight())};
}

}  // namespace tenfuse::codegen
