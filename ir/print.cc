#include "ir/print.h"

#include <array>

#include "support/text.h"

namespace tenfuse::ir {
namespace {

// In the order of Op. A name that starts with a space is written between its operands.
constexpr std::array<std::string_view, static_cast<size_t>(Op::kLessEqual) + 1> kOpNames = {
    "symbol",    "var",     "sum",          "product",   " // ",   " % ",    "min",    "max",
    "broadcast", "step",    "power_of_two", "const",     "load",   "reduce", "check",  "after",
    ">= 0",      "shuffle", "cast",         "bitcast",   "select", "fma",    "neg",    "abs",
    "not",       "sqrt",    "floor",        "ceil",      "trunc",  "round",  "exp",    "exp",
    "log",       "tanh",    "erf",          "sin",       "cos",    " + ",    " - ",    " * ",
    " / ",       "rem",     "pow",          "logaddexp", "max",    "min",    "larger", "smaller",
    " & ",       " | ",     " ^ ",          " << ",      " >> ",   " == ",   " < ",    " <= "};

constexpr std::array<std::string_view, 7> kMappingNames = {
    "", "parallel ", "", "unrolled ", "blocks ", "threads.y ", "threads.x "};

// Indices are written out in full, and each operator may double one.
constexpr int kMostPrinted = 2000;

class Printer {
 public:
  // Naming shared values keeps the text linear in the size of the graph.
  std::string WithSharedValues(std::span<const Expr> roots, const std::string& before,
                               const std::string& after) {
    const std::vector<Expr> nodes = PostOrder(roots);
    std::unordered_map<const Node*, int> readers;
    for (const Expr root : roots) ++readers[root.node()];
    for (const Expr node : nodes) {
      for (const Node* operand : node->operands) ++readers[operand];
    }
    std::string text;
    for (const Expr node : nodes) {
      const bool plain = IsAlgebra(node.op()) || node.Is(Op::kConst) || node.Is(Op::kLoad);
      if (plain || readers[node.node()] < 2 || names_.contains(node.node())) continue;
      const std::string name = fmt::format("t{}", name_count_++);
      text += fmt::format("{}{} = {}{}", before, name, Print(node), after);
      names_[node.node()] = name;
    }
    return text;
  }

  std::string Print(Expr e) {
    if (const auto found = names_.find(e.node()); found != names_.end()) return found->second;
    if (IsAlgebra(e.op()) && !e.Is(Op::kVar) && e->spread > kMostPrinted) return "...";
    const auto operands = [&](size_t first) {
      return Join(std::span(e->operands).subspan(first), ", ",
                  [&](const Node* operand) { return Print(Expr(operand)); });
    };
    switch (e.op()) {
      case Op::kSymbol: return SymbolName(e.node());
      case Op::kVar:
        if (e->value < Context::kFirstNewVar) return fmt::format("i{}", e->value);
        return fmt::format("v{}", vars_.try_emplace(e->value, vars_.size()).first->second);
      case Op::kSum: return Sum(e);
      case Op::kProduct:
        return Join(e->operands, "*", [&](const Node* factor) { return Tight(Expr(factor)); });
      case Op::kConst: return Number(e);
      case Op::kLoad:
        return fmt::format("{}[{}{}]", e->buffer->name, operands(1),
                           e.guard().IsConstant(1) ? "" : " if " + Print(e.guard()));
      case Op::kCheck:
        return fmt::format("check({}, {})", Print(e.operand(0)), Print(e.operand(1)));
      case Op::kNonNegative: return Print(e.operand(0)) + " >= 0";
      case Op::kCast: return fmt::format("{}({})", Name(e.dtype()), operands(0));
      case Op::kBitcast: return fmt::format("as_{}({})", Name(e.dtype()), operands(0));
      default: break;
    }
    if (!IsInfix(e.op())) return fmt::format("{}({})", Name(e.op()), operands(0));
    const std::string left = Tight(e.operand(0));
    return fmt::format("{}{}{}", left, kOpNames[static_cast<size_t>(e.op())], Tight(e.operand(1)));
  }

  std::string Print(const Block& block, int depth) {
    const std::string margin(depth, ' ');
    std::string text;
    for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
      // Statements in a row share values, until one reads what another wrote.
      std::vector<Expr> values;
      for (auto next = stmt; next != block.end() && next->Writes(); ++next) {
        const auto stale = [&](const Stmt& earlier) {
          return next->value.Reads(earlier.target->buffer);
        };
        if (std::any_of(stmt, next, stale)) break;
        values.push_back(next->value);
      }
      text += WithSharedValues(values, margin, "\n");
      text += margin + Head(*stmt) + "\n";
      const auto outside = names_;
      text += Print(stmt->body, depth + 2);
      names_ = outside;
      std::erase_if(names_, [&](const auto& name) {
        return stmt->Writes() && Expr(name.first).Reads(stmt->target->buffer);
      });
    }
    return text;
  }

 private:
  static bool IsInfix(Op op) { return kOpNames[static_cast<size_t>(op)][0] == ' '; }

  static std::string Number(Expr e) {
    if (e.dtype() == Bool()) return e->value != 0 ? "true" : "false";
    if (e.dtype() == DType::kUInt64) return std::to_string(static_cast<uint64_t>(e->value));
    if (!IsFloat(e.dtype())) return std::to_string(e->value);
    const auto real = static_cast<double>(ToReal(e.dtype(), e->value));
    if (e.dtype() == DType::kFloat64) return fmt::format("{}", real);
    return fmt::format("{}", static_cast<float>(real));
  }

  std::string Tight(Expr e) {
    const bool loose =
        IsInfix(e.op()) || e.Is(Op::kSum) || e.Is(Op::kProduct) || e.Is(Op::kNonNegative);
    return loose && !names_.contains(e.node()) ? "(" + Print(e) + ")" : Print(e);
  }

  std::string Sum(Expr e) {
    std::string text;
    const auto add = [&](int64_t coefficient, const std::string& monomial) {
      if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
      if (text.empty() && coefficient < 0) text += "-";
      const std::string digits = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
      if (monomial.empty() || digits != "1") text += monomial.empty() ? digits : digits + "*";
      text += monomial;
    };
    for (const Term& term : Terms(e.AsIndex())) {
      const Expr monomial(term.monomial);
      add(term.coefficient, monomial.Is(Op::kProduct) ? Print(monomial) : Tight(monomial));
    }
    if (e->value != 0) add(e->value, "");
    return text;
  }

  std::string Head(const Stmt& stmt) {
    switch (stmt.kind) {
      case Stmt::Kind::kFor: {
        std::string mapping(kMappingNames[static_cast<size_t>(stmt.mapping)]);
        if (stmt.mapping == Mapping::kVector) mapping = fmt::format("vector({}) ", stmt.lanes);
        const Expr var(stmt.var.node());
        const std::string name = Print(var);
        return fmt::format("{}for {} < {}:", mapping, name, Print(var.operand(0)));
      }
      case Stmt::Kind::kIf: return fmt::format("if {}:", Print(stmt.value));
      case Stmt::Kind::kDeclare:
        return fmt::format("local {}: {}{}", stmt.buffer->name, Name(stmt.buffer->dtype),
                           ToString(stmt.buffer->shape));
      case Stmt::Kind::kPrefetch: return "prefetch " + Print(stmt.target);
      case Stmt::Kind::kBarrier:
        return stmt.var.IsConstant() ? "barrier" : "barrier across " + Print(Expr(stmt.var.node()));
      case Stmt::Kind::kCombine: {
        const std::string target = Print(stmt.target);
        return fmt::format("{} {}= across {}", target, Name(stmt.combine),
                           Print(Expr(stmt.var.node())));
      }
      default: {
        const std::string target = Print(stmt.target);
        return fmt::format("{} {}= {}", target,
                           stmt.Is(Stmt::Kind::kStore) ? "" : Name(stmt.combine),
                           Print(stmt.value));
      }
    }
  }

  std::unordered_map<const Node*, std::string> names_;
  std::unordered_map<int64_t, size_t> vars_;
  int name_count_ = 0;
};

}  // namespace

std::string_view Name(Op op) {
  const std::string_view name = kOpNames[static_cast<size_t>(op)];
  return name[0] == ' ' ? name.substr(1, name.size() - 2) : name;
}

std::string ToString(Index e) {
  return e.IsConstant() ? std::to_string(e.constant()) : Printer().Print(Expr(e.node()));
}

std::string ToString(std::span<const Index> shape) {
  return "[" + Join(shape, ", ", [](Index size) { return ToString(size); }) + "]";
}

std::string ToString(Expr e) {
  Printer printer;
  const std::string shared = printer.WithSharedValues(std::span(&e, 1), "", "; ");
  return shared + printer.Print(e);
}

std::string ToString(const Block& block, int indent) { return Printer().Print(block, indent); }

}  // namespace tenfuse::ir
