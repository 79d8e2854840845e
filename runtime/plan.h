#pragma once

#include <tenfuse/cuda.h>

#include <optional>

#include "runtime/code.h"
#include "runtime/signature.h"
#include "support/library_product.h"

namespace tenfuse::runtime {

// What a kernel reports when one of its checks fails.
struct Failure {
  int64_t message = 0;
  int64_t shown = 0;
  int64_t bound = 0;
};

class Backend;

// A compiled program: sizes to bind, one arena to lay out, and functions to call. Any number of
// threads may run it at once.
struct Plan {
  struct Step {
    size_t function = 0;       // Of the plan's code.
    std::vector<int> buffers;  // Numbered through inputs, outputs, constants and temporaries.
    std::vector<Slot> sizes;
    Slot tasks = 0;  // On a GPU, blocks.
    // On a CPU.
    Slot cycles = 0;
    Slot scratch_bytes = 0;  // For each thread.
    // On a GPU.
    Slot threads_x = 0;
    Slot threads_y = 0;
    TENFUSE_FIELDS(function, buffers, sizes, tasks, cycles, scratch_bytes, threads_x, threads_y)
  };
  struct Variant {
    Slot margin;  // The first variant whose margin is not negative runs.
    std::vector<Step> steps;
    Slot arena_bytes = 0;  // Its own temporaries lie after all that pass between kernels.
    // It runs before the steps. Without cuBLASLt, the variant is passed over.
    std::optional<LibraryProduct<Slot, int>> library;
    TENFUSE_FIELDS(margin, steps, arena_bytes, library)
  };
  using Kernel = std::vector<Variant>;

  Signature signature;
  std::vector<Tensor> constants;
  std::vector<Slot> temporary_offsets;
  std::vector<Kernel> kernels;
  std::vector<std::string> failure_messages;
  int first_kernel = 0;  // Its number in the whole program.
  Code code;
  TENFUSE_FIELDS(signature, constants, temporary_offsets, kernels, failure_messages, first_kernel,
                 code)

  std::vector<Slot> guarded_bytes;  // Of each temporary, if guard pages are to keep them apart.
  std::shared_ptr<const Backend> backend;  // Set when the code is loaded.
  uint64_t serial = NewSerial();           // Unlike its address, only its copies have it.

  static uint64_t NewSerial();

  std::vector<Tensor> Run(std::span<const Tensor> inputs, Stream stream) const;
  void Run(std::span<const Tensor> inputs, std::span<const Tensor> outputs, Stream stream) const;
  // The arena and the threads' scratch.
  int64_t TemporaryBytes(std::span<const Tensor> inputs) const {
    return TemporaryBytes(signature.Bind(inputs));
  }
  int64_t TemporaryBytes(const Sizes& sizes) const;

  int64_t ArenaBytes(const Sizes& sizes) const;
  [[noreturn]] void Throw(const Failure& failure) const;
};

const Plan::Variant& Choose(const Plan::Kernel& kernel, const Sizes& sizes);
bool OverlapsAny(const Tensor& tensor, std::span<const Tensor> others);

// A plan's loaded code, and the way to run it on one kind of processor.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual Tensor NewOutput(DType dtype, Tensor::Dims shape, std::span<const Tensor> inputs,
                           Stream stream) const = 0;
  // The tensors agree with the signature. They may be strided, and outputs may overlap inputs.
  virtual void Run(const Plan& plan, const Sizes& sizes, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs, Stream stream) const = 0;
  virtual int64_t ScratchBytes(const Plan::Step& step, const Sizes& sizes) const = 0;
};

}  // namespace tenfuse::runtime
