#include "codegen/cuda/kernel.h"

#include <array>
#include <map>

#include "codegen/cuda/values.h"
#include "codegen/math.h"
#include "ir/index_width.h"
#include "ir/print.h"
#include "support/check.h"
#include "support/text.h"

namespace tenfuse::codegen {
namespace {

using ir::Block;
using ir::Expr;
using ir::Mapping;
using ir::Op;
using ir::Stmt;

constexpr int64_t kMostThreads = 512;

// A vector loop here is one aligned copy between a thread's array and memory. Only its
// first lane's addresses are needed.
void StartPacksAtLaneZero(Block& block) {
  for (Stmt& stmt : block) {
    if (stmt.mapping == Mapping::kVector) stmt.body = Substitute(stmt.body, stmt.var, 0);
    StartPacksAtLaneZero(stmt.body);
  }
}

class KernelEmitter {
 public:
  explicit KernelEmitter(const Function& function)
      : function_(function), y_(function.tasks.body[0]), x_(y_.body[0]), out_(function) {}

  std::string Run(std::string_view name) {
    const std::string parameters = Parameters();
    for (const auto& [loop, label, source] :
         {std::tuple(&function_.tasks, "block", "blockIdx.x"), std::tuple(&y_, "y", "threadIdx.y"),
          std::tuple(&x_, "x", "threadIdx.x")}) {
      if (loop->extent() == 1) continue;
      out_.Line(fmt::format("const {} {} = {};", out_.IndexType(),
                            out_.Bind(loop->var, out_.NewName(label)), source));
    }
    Emit(x_.body);
    // Without the 1, ptxas spills registers to fit more blocks on a multiprocessor.
    const int64_t threads = std::min((x_.extent() * y_.extent()).range().max, kMostThreads);
    return fmt::format("extern \"C\" __global__ void __launch_bounds__({}, 1) {}(\n{}) {{\n{}}}\n",
                       threads, name, parameters, out_.text());
  }

 private:
  std::string Parameters() {
    std::map<const ir::Buffer*, std::pair<bool, bool>> read_and_written;
    ForEach(x_.body, [&](const Stmt& stmt) {
      if (stmt.target) read_and_written[stmt.target->buffer].second = true;
      for (const ir::Buffer* buffer : function_.buffers) {
        if (stmt.value && stmt.value.Reads(buffer)) read_and_written[buffer].first = true;
      }
    });
    std::vector<std::pair<std::string, std::string>> lines;
    for (const ir::Buffer* buffer : function_.buffers) {
      const auto [read, written] = read_and_written[buffer];
      // Threads pass values to each other through what is both, so it must not be `__restrict__`.
      lines.emplace_back(
          fmt::format("{}{}* {}{}", written ? "" : "const ", StoredType(buffer->dtype),
                      read && written ? "" : "__restrict__ ", out_.Bind(buffer)),
          "");
    }
    for (const ir::Index size : function_.sizes) {
      const bool is_symbol = size.Is(Op::kSymbol);
      lines.emplace_back(
          fmt::format("{} {}", out_.IndexType(),
                      out_.Bind(size, out_.NewName(is_symbol ? SymbolName(size.node()) : "size"))),
          is_symbol ? "" : "  " + Comment(ToString(size)));
    }
    if (HasChecks(function_)) lines.emplace_back("Failure* failure, int step", "");
    return Join(lines, "", [&](const auto& line) {
      return fmt::format("    {}{}{}\n", line.first, &line == &lines.back() ? "" : ",",
                         line.second);
    });
  }

  void Emit(const Block& block) {
    for (const Stmt& stmt : block) {
      switch (stmt.kind) {
        case Stmt::Kind::kFor:
          stmt.mapping == Mapping::kVector ? EmitPackCopy(stmt) : EmitLoop(stmt);
          break;
        case Stmt::Kind::kIf:
          out_.Open(fmt::format("if ({})", out_.Value(stmt.value).text));
          Emit(stmt.body);
          out_.Close();
          break;
        case Stmt::Kind::kDeclare:
          EmitDeclaration(*stmt.buffer, &stmt == &block.back() ? nullptr : &stmt + 1);
          break;
        case Stmt::Kind::kStore: Assign(stmt.target, out_.Value(stmt.value)); break;
        case Stmt::Kind::kAccumulate: EmitAccumulation(stmt); break;
        case Stmt::Kind::kBarrier:
          out_.Line(stmt.var == x_.var ? fmt::format("barrier_x({});", out_.Term(x_.extent()).text)
                                       : "__syncthreads();");
          break;
        case Stmt::Kind::kCombine: EmitCombination(stmt); break;
        case Stmt::Kind::kPrefetch: break;
      }
    }
  }

  void EmitLoop(const Stmt& loop) {
    ForEach(loop.body, [&](const Stmt& stmt) {
      if (stmt.target) out_.Invalidate(stmt.target->buffer);
    });
    const std::string extent = out_.Term(loop.extent()).text;
    // What the body loads is in flight together already.
    const bool has_unrolled = std::ranges::contains(loop.body, Mapping::kUnrolled, &Stmt::mapping);
    if (loop.mapping == Mapping::kUnrolled) {
      out_.Line("#pragma unroll");
    } else if (has_unrolled) {
      out_.Line("#pragma unroll 1");
    }
    const std::string name = out_.NewName("i");
    out_.Open(fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", out_.IndexType(), name, extent));
    out_.Bind(loop.var, name);
    Emit(loop.body);
    out_.Close();
  }

  void EmitPackCopy(const Stmt& loop) {
    const Stmt& copy = loop.body[0];
    const std::string to = out_.Element(copy.target);
    const std::string from = out_.Element(copy.value);
    out_.Line(fmt::format("{}_pack<{}>(&{}, &{});",
                          copy.target->buffer->scope == ir::Scope::kThread ? "load" : "store",
                          loop.lanes, to, from));
    out_.Invalidate(copy.target->buffer);
  }

  // A variable's declaration waits for a store that comes next.
  void EmitDeclaration(const ir::Buffer& buffer, const Stmt* next) {
    if (IsVariable(buffer)) {
      const std::string& name = out_.Bind(&buffer);
      if (next && next->Is(Stmt::Kind::kStore) && next->target->buffer == &buffer) {
        undeclared_ = &buffer;
      } else {
        out_.Line(fmt::format("{} {} = 0;", StoredType(buffer.dtype), name));
      }
      return;
    }
    const bool shared = buffer.scope == ir::Scope::kBlock;
    // An array that is written under conditions would otherwise seem to be alive all along.
    out_.Line(fmt::format("{}{} {}[{}]{};", shared ? "alignas(16) __shared__ " : "",
                          StoredType(buffer.dtype), out_.Bind(&buffer),
                          ir::Product(buffer.shape).constant(), shared ? "" : " = {}"));
  }

  void Assign(Expr target, const Code& value) {
    const std::string type =
        target->buffer == undeclared_ ? fmt::format("{} ", StoredType(target.dtype())) : "";
    undeclared_ = nullptr;
    out_.Line(fmt::format("{}{} = {};", type, out_.Element(target), value.text));
    out_.Invalidate(target->buffer);
  }

  void EmitAccumulation(const Stmt& stmt) {
    const DType dtype = stmt.target.dtype();
    const Code old = {out_.Element(stmt.target)};
    if (stmt.combine == Op::kAdd && stmt.value.Is(Op::kMul) && IsFloat(dtype) &&
        stmt.value.dtype() == dtype) {
      const std::array operands = {out_.Value(stmt.value.operand(0)),
                                   out_.Value(stmt.value.operand(1)), old};
      return Assign(stmt.target, Operation(Op::kFma, dtype, dtype, operands));
    }
    Code term = out_.Value(stmt.value);
    if (stmt.value.dtype() != dtype)
      term = Operation(Op::kCast, dtype, stmt.value.dtype(), {&term, 1});
    Assign(stmt.target, Operation(stmt.combine, dtype, dtype, std::array{term, old}));
  }

  void EmitCombination(const Stmt& stmt) {
    const DType dtype = stmt.target.dtype();
    const Code combined = Operation(stmt.combine, dtype, dtype, std::array{Code{"b"}, Code{"a"}});
    Assign(stmt.target,
           {fmt::format("combine_{0}({1}, {2}, []({3} a, {3} b) {{ return {4}; }})",
                        stmt.var == x_.var ? "x" : "y", out_.Element(stmt.target),
                        out_.Term(stmt.extent()).text, CudaType(dtype), combined.text)});
  }

  const Function& function_;
  const Stmt& y_;
  const Stmt& x_;
  CudaWriter out_;
  const ir::Buffer* undeclared_ = nullptr;
};

}  // namespace

Function PrepareKernel(const Stmt& grid, bool narrow) {
  ir::Rewriter expand([](Expr e, ir::Rewriter& self) {
    e = self.WithOperandsRewritten(e);
    const bool of_half = e.Is(Op::kCast) && (IsHalf(e.dtype()) || IsHalf(e.operand(0).dtype()));
    const Expr expanded = of_half ? ExpandCast(e, true) : Expr();
    return expanded ? expanded : e;
  });
  Function function{.tasks = Rewrite({grid}, expand)[0], .narrow = narrow};
  StartPacksAtLaneZero(function.tasks.body);
  // The extents of the grid and the block are arguments only if the body needs them.
  std::vector<Expr> roots;
  ForEach(function.tasks.body[0].body[0].body, [&](const Stmt& stmt) {
    if (!stmt.var.IsConstant()) roots.push_back(Expr(stmt.var.node()).operand(0));
    if (stmt.value) roots.push_back(stmt.value);
    if (stmt.target) roots.push_back(stmt.target);
  });
  for (const Expr node : PostOrder(roots, [](Expr e) { return e.Is(Op::kVar) || IsSizeAtom(e); })) {
    if (IsSizeAtom(node)) function.sizes.push_back(node.AsIndex());
    if (node.Is(Op::kLoad) && !node->buffer->IsLocal() &&
        !std::ranges::contains(function.buffers, node->buffer)) {
      function.buffers.push_back(node->buffer);
    }
  }
  return function;
}

bool HasChecks(const Function& function) {
  return std::ranges::contains(PostOrder(Expressions(ir::Block{function.tasks})), Op::kCheck,
                               &Expr::op);
}

std::string EmitKernel(const Function& function, std::string_view name) {
  return KernelEmitter(function).Run(name);
}

}  // namespace tenfuse::codegen
