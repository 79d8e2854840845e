#pragma once

#include <variant>

#include "codegen/cuda/nvrtc.h"
#include "codegen/function.h"
#include "codegen/x86/cpu_target.h"
#include "hlir/cpu/schedule.h"
#include "hlir/program.h"
#include "runtime/flow.h"
#include "support/dump.h"

namespace tenfuse {

// All that decides a program's code.
struct Settings {
  std::variant<codegen::CpuTarget, codegen::CudaTarget> target;
  bool fuse = true;
  int threads = 1;
  std::vector<hlir::Knobs> knobs;  // For each kernel, if it was tuned.
  TENFUSE_FIELDS(target, fuse, threads, knobs)

  const codegen::CpuTarget* cpu() const { return std::get_if<codegen::CpuTarget>(&target); }
};

// A graph with no calls, at each level between the builder and an emitter. The later parts point
// into the graph.
struct Lowered {
  hlir::Graph graph;
  int first_kernel = 0;
  std::vector<hlir::Kernel> kernels;
  std::vector<hlir::Schedule> schedules;  // For each kernel.
  std::vector<hlir::Packing> packings;
  std::vector<codegen::Function> functions;  // For each step of each variant, and each packing.
};

struct LoweredProgram {
  // A generated kernel or a routine.
  struct Kernel {
    const hlir::Kernel* generated;
    std::vector<int> operations;
    std::vector<std::string> operators;  // Their names.
  };

  std::shared_ptr<ir::Context> context;
  std::vector<std::string> operation_names;
  std::vector<std::variant<Lowered, hlir::Call>> phases;
  // Unless there is just one graph: an instruction for each phase.
  std::optional<runtime::Flow> flow;
  std::vector<Kernel> kernels;  // By their numbers.
};

// An executable keeps no IR. This is deterministic, so it runs again to explain one.
LoweredProgram Lower(const hlir::ProgramData& program, const Settings& settings,
                     Dump dump = Dump(false));

// As LLVM IR or CUDA source.
std::string PrintSource(const LoweredProgram& program, const Settings& settings);

}  // namespace tenfuse
