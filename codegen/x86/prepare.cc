#include "codegen/x86/prepare.h"

#include <unordered_set>

#include "codegen/math.h"

namespace tenfuse::codegen {
namespace {

using ir::Expr;
using ir::Op;

constexpr int64_t kMaxStackBytes = 32 << 10;

}  // namespace

Function PrepareFunction(const ir::Stmt& tasks, const CpuTarget& target) {
  ir::Rewriter expand([&](Expr e, ir::Rewriter& self) {
    e = self.WithOperandsRewritten(e);
    const Expr expanded = e.Is(Op::kCast) ? ExpandCast(e, target.HasF16c()) : ExpandMath(e);
    return expanded ? expanded : e;
  });
  Function function{.tasks = tasks};
  function.tasks.body = Rewrite(Prune(FlattenAccesses(tasks.body)), expand);

  std::vector<Expr> expressions = Expressions(function.tasks.body);
  std::unordered_set<const ir::Buffer*> seen;
  std::vector<const ir::Buffer*> locals;
  ForEach(function.tasks.body, [&](const ir::Stmt& stmt) {
    if (stmt.Is(ir::Stmt::Kind::kDeclare) && seen.insert(stmt.buffer).second)
      locals.push_back(stmt.buffer);
  });
  // Only what is on the stack can go in registers, so the smallest come first.
  std::ranges::stable_sort(locals, {},
                           [](const ir::Buffer* local) { return Hint(AlignedBytes(*local)); });
  int64_t stack_bytes = 0;
  for (const ir::Buffer* local : locals) {
    const ir::Index bytes = AlignedBytes(*local) + kLocalPadding;
    if (bytes.IsConstant() && stack_bytes + bytes.constant() <= kMaxStackBytes) {
      stack_bytes += bytes.constant();
      continue;
    }
    function.in_scratch[local] = function.scratch_bytes;
    function.scratch_bytes = function.scratch_bytes + bytes;
  }
  if (!function.scratch_bytes.IsConstant()) expressions.emplace_back(function.scratch_bytes.node());
  for (const Expr node : PostOrder(expressions)) {
    // The launch divides sizes once, for all threads and kernels.
    const bool divides =
        node.Is(Op::kQuotient) && node->uses.empty() && !node.operand(1).Is(Op::kConst);
    if (node.Is(Op::kSymbol) || divides) function.sizes.push_back(node.AsIndex());
    if (node.Is(Op::kLoad) && seen.insert(node->buffer).second)
      function.buffers.push_back(node->buffer);
  }
  return function;
}

}  // namespace tenfuse::codegen
