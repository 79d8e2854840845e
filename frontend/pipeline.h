#pragma once

#include <tenfuse/executable.h>

#include <variant>

#include "codegen/cuda/nvrtc.h"
#include "codegen/function.h"
#include "codegen/x86/cpu_target.h"
#include "hlir/cpu/schedule.h"
#include "runtime/flow.h"

namespace tenfuse {

using Processor = std::variant<codegen::CpuTarget, codegen::CudaTarget>;

// A graph with no calls, at each level between the builder and an emitter. The later parts point
// into the graph.
struct Lowered {
  hlir::Graph graph;
  std::vector<hlir::Kernel> kernels;
  std::vector<hlir::Schedule> schedules;  // For each kernel.
  std::vector<hlir::Packing> packings;
  std::vector<codegen::Function> functions;  // For each step of each variant, and each packing.
};

// An executable keeps no IR. The pipeline is deterministic, so it runs again to explain itself.
struct Compiled {
  Program program;
  Processor target;
  bool fuse;
  int threads;
  std::variant<runtime::Plan, runtime::Flow> runnable;
  std::vector<std::string> resources;  // What each GPU function takes of its multiprocessor.
};

Lowered Lower(hlir::Graph graph, const Compiled& options);
// What a program runs, in order.
std::vector<std::variant<Lowered, hlir::Call>> LowerPhases(const Compiled& compiled);
// Compile, for a target that need not have a name. `options.target` is ignored.
Executable CompileFor(const Program& program, const Processor& target,
                      const CompileOptions& options);

std::string Explain(const Compiled& compiled, bool verbose);

}  // namespace tenfuse
