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
  };
  struct Output {
    Tensor::Kind kind;
    DType dtype;
    std::vector<int> registers;
  };

  Signature signature;  // Its inputs are the first registers.
  std::vector<Instruction> instructions;
  std::vector<Output> outputs;
  int register_count = 0;
  int symbol_count = 0;
  std::shared_ptr<const Machine> machine;

  std::vector<Tensor> Run(std::span<const Tensor> inputs, Stream stream) const;
  void Run(std::span<const Tensor> inputs, std::span<const Tensor> buffers, Stream stream) const;
  // The most that is alive at once beyond the inputs and outputs, found by running it.
  int64_t TemporaryBytes(std::span<const Tensor> inputs) const;
};

}  // namespace tenfuse::runtime
