#pragma once

#include <tenfuse/tensor.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "support/fields.h"

namespace tenfuse::runtime {

// The number of a value in the array of sizes that each launch computes.
using Slot = int;
using Sizes = std::vector<int64_t>;

struct SizeInstruction {
  enum class Kind : uint8_t {
    kAdd,
    kMultiply,
    kQuotient,
    kRemainder,
    kMin,
    kMax,
    kNotOne,
    kPowerOfTwo,
    kBroadcast
  };
  Kind kind;
  Slot result;
  Slot a;
  Slot b;
  TENFUSE_FIELDS(kind, result, a, b)
};

// What a program takes and gives, and how all its sizes follow from the inputs'. Plain data.
struct Signature {
  struct Dimension {
    Slot slot;
    std::string text;  // As the user declared it.
    bool binds;        // The first mention of a symbol, which gives it its value.
    TENFUSE_FIELDS(slot, text, binds)
  };
  struct Input {
    std::string name;
    DType dtype;
    std::vector<Dimension> shape;
    TENFUSE_FIELDS(name, dtype, shape)
  };
  struct Output {
    DType dtype;
    std::vector<Slot> shape;
    TENFUSE_FIELDS(dtype, shape)
  };
  struct Requirement {
    Slot margin;  // Must not be negative.
    std::string message;
    std::vector<Slot> blanks;
    TENFUSE_FIELDS(margin, message, blanks)
  };

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<Requirement> requirements;
  Sizes initial_sizes;
  std::vector<SizeInstruction> instructions;
  // The slot of each symbol, and its number in a flow.
  std::vector<std::pair<Slot, int>> symbols;
  bool takes_device_memory = false;
  TENFUSE_FIELDS(inputs, outputs, requirements, initial_sizes, instructions, symbols,
                 takes_device_memory)

  // Checks the inputs and the requirements, and returns the value of every slot.
  // A flow gives the values of its symbols.
  Sizes Bind(std::span<const Tensor> tensors, std::span<const int64_t> given = {}) const {
    Sizes sizes;
    BindInto(sizes, false, tensors, given);
    return sizes;
  }
  // If `sizes` is from an earlier call with this signature, equal shapes need no arithmetic.
  void BindInto(Sizes& sizes, bool from_earlier_call, std::span<const Tensor> tensors,
                std::span<const int64_t> given = {}) const;
  // The caller's buffers, for `count` outputs whose dtypes and shapes `type` gives.
  void CheckOutputs(std::span<const Tensor> buffers, size_t count,
                    const std::function<std::pair<DType, Tensor::Dims>(size_t)>& type) const;
  Tensor::Dims OutputShape(size_t output, const Sizes& sizes) const;
};

}  // namespace tenfuse::runtime
