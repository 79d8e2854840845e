#pragma once

#include <tenfuse/executable.h>

#include "codegen/function.h"
#include "hlir/cpu_schedule.h"
#include "runtime/plan.h"

namespace tenfuse {

// A program at each level between the builder and LLVM. The later parts point into the graph.
struct Lowered {
  hlir::Graph graph;
  std::vector<hlir::Kernel> kernels;
  std::vector<std::vector<hlir::Variant>> schedules;  // For each kernel.
  std::vector<codegen::Function> functions;           // For each step of each variant, in order.
};

// An executable keeps no IR. The pipeline is deterministic, so it runs again to explain itself.
struct Compiled {
  Program program;
  codegen::CpuTarget target;
  bool fuse;
  runtime::Plan plan;
};

Lowered Lower(const Program& program, const codegen::CpuTarget& target, bool fuse);
// Compile, for a target that need not have a name. `options.target` is ignored.
Executable CompileFor(const Program& program, const codegen::CpuTarget& target,
                      const CompileOptions& options);

std::string Explain(const Lowered& lowered, bool verbose);

}  // namespace tenfuse
