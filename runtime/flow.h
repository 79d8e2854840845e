#pragma once

#include "runtime/machine.h"
#include "runtime/plan.h"

namespace tenfuse::runtime {

// A program that is more than one plan: instructions that pass tensors and arrays through
// registers, and that find the sizes which depend on data. Any number of threads may run it at
// once.
struct Flow {
  static constexpr int kNowhere = -1;

  struct Binding {
    int symbol;
    int result;
    int axis;  // -1 for an array's length.
    TENFUSE_FIELDS(symbol, result, axis)
  };
  struct Instruction {
    // With a backend it runs its kernels. Without, its signature gives the routine its sizes, and a
    // kernel routine its results' shapes.
    Plan plan;
    Routine routine = Routine::kLabel;
    std::vector<Slot> sizes;
    std::string user;
    std::vector<int> operands;
    std::vector<int> results;
    std::vector<Binding> bindings;
    size_t destination = 0;     // Of a jump.
    std::vector<int> released;  // Registers that nothing reads afterwards.
    TENFUSE_FIELDS(plan, routine, sizes, user, operands, results, bindings, destination, released)
  };
  struct Output {
    Tensor::Kind kind;
    DType dtype;
    std::vector<int> registers;
    TENFUSE_FIELDS(kind, dtype, registers)
  };

  Signature signature;  // Its inputs are the first registers.
  std::vector<Instruction> instructions;
  std::vector<Output> outputs;
  int register_count = 0;
  int symbol_count = 0;
  Code routines;  // A GPU's. The CPU's are part of the runtime.
  TENFUSE_FIELDS(signature, instructions, outputs, register_count, symbol_count, routines)

  std::shared_ptr<const Machine> machine;  // Set when the code is loaded.

  std::vector<Tensor> Run(std::span<const Tensor> inputs, Stream stream) const;
  void Run(std::span<const Tensor> inputs, std::span<const Tensor> buffers, Stream stream) const;
  // The most that is alive at once beyond the inputs and outputs, found by running it.
  int64_t TemporaryBytes(std::span<const Tensor> inputs) const;
};

}  // namespace tenfuse::runtime
