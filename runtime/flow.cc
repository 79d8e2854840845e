#include "runtime/flow.h"

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>
#include <variant>

#include "runtime/random.h"
#include "runtime/tensor_array.h"
#include "runtime/timeline.h"
#include "support/check.h"
#include "support/interrupt.h"

namespace tenfuse::runtime {
namespace {

using Value = std::variant<Tensor, TensorArray>;
using Instruction = Flow::Instruction;

class Execution {
 public:
  Execution(const Flow& flow, std::span<const Tensor> inputs, std::span<const Tensor> buffers,
            Stream stream)
      : flow_(flow),
        inputs_(inputs),
        stream_(stream),
        registers_(flow.register_count),
        symbols_(flow.symbol_count) {
    const Sizes sizes = flow.signature.Bind(inputs);
    for (const auto& [slot, symbol] : flow.signature.symbols) symbols_[symbol] = sizes[slot];
    visit_ = flow.machine->Begin(flow.signature, inputs, buffers, stream);
    for (size_t i = 0; i < inputs.size(); ++i) registers_[i] = visit_->Import(inputs[i]);
  }

  // `observe` sees each instruction while its operands and results are both alive.
  template <typename Observe>
  void Run(const Observe& observe) {
    for (size_t next = 0; next < flow_.instructions.size();) {
      const Instruction& instruction = flow_.instructions[next++];
      const Sizes sizes = instruction.plan.signature.Bind(TensorsOf(instruction), symbols_);
      if (instruction.routine == Routine::kJump) AllowInterrupt();
      if (Jumps(instruction)) next = instruction.destination;
      Timeline* timeline = MovesData(instruction.routine) ? Timeline::Current() : nullptr;
      if (timeline) timeline->Begin();
      Execute(instruction, sizes);
      if (timeline) End(*timeline, instruction);
      Keep(instruction);
      observe(instruction, sizes);
      tensors_.clear();
      for (const int each : instruction.released) registers_[each] = {};
    }
  }

  // They share memory neither with inputs nor with each other.
  std::vector<Tensor> Outputs(bool to_host) {
    std::unordered_set<const void*> taken;
    for (const Tensor& input : inputs_) taken.insert(input.data());
    const auto own = [&](const Tensor& tensor) {
      if (IsUnset(tensor)) return tensor;
      if (tensor.IsOnDevice() && to_host) return visit_->Export(tensor);
      if (taken.insert(tensor.data()).second) return tensor;
      Tensor copy = visit_->Empty(tensor.dtype(), tensor.shape());
      visit_->Copy(copy, tensor);
      return copy;
    };
    std::vector<Tensor> outputs;
    outputs.reserve(flow_.outputs.size());
    for (const Flow::Output& output : flow_.outputs) {
      std::vector<Tensor> parts;
      for (const int each : output.registers) {
        for (const Tensor& tensor : TensorsIn(registers_[each])) parts.push_back(own(tensor));
      }
      outputs.push_back(output.kind == Tensor::Kind::kDense
                            ? std::move(parts[0])
                            : Tensor::Group(output.kind, output.dtype, std::move(parts)));
    }
    return outputs;
  }

  // By their addresses.
  std::map<const void*, int64_t> LiveBytes() const {
    std::map<const void*, int64_t> bytes;
    for (const Value& value : registers_) {
      for (const Tensor& tensor : TensorsIn(value)) bytes[tensor.data()] = tensor.bytes();
    }
    for (const Tensor& input : inputs_) bytes.erase(input.data());
    return bytes;
  }

  Visit& visit() { return *visit_; }

 private:
  static std::span<const Tensor> TensorsIn(const Value& value) {
    const auto* tensor = std::get_if<Tensor>(&value);
    return tensor ? std::span(tensor, 1) : std::get<TensorArray>(value).elements();
  }

  // Gathers the operands that are tensors, and returns those that the signature takes.
  std::span<const Tensor> TensorsOf(const Instruction& instruction) {
    for (const int each : instruction.operands) {
      const auto* tensor = std::get_if<Tensor>(&registers_[each]);
      if (tensor && instruction.routine != Routine::kMove) tensors_.push_back(*tensor);
    }
    return std::span(tensors_).first(instruction.plan.signature.inputs.size());
  }

  bool Jumps(const Instruction& instruction) {
    if (instruction.routine != Routine::kJumpUnless) return instruction.routine == Routine::kJump;
    return *static_cast<const char*>(visit_->Export(tensors_[0]).data()) == 0;
  }

  void Execute(const Instruction& instruction, const Sizes& all_sizes) {
    Sizes sizes;
    for (const Slot slot : instruction.sizes) sizes.push_back(all_sizes[slot]);
    const Plan& plan = instruction.plan;
    if (plan.backend || IsKernel(instruction.routine)) {
      std::vector<Tensor> outputs(instruction.results.size());
      for (size_t i = 0; i < plan.signature.outputs.size(); ++i) {
        if (instruction.results[i] == Flow::kNowhere) continue;
        outputs[i] = visit_->Empty(plan.signature.outputs[i].dtype,
                                   plan.signature.OutputShape(i, all_sizes));
      }
      plan.backend ? plan.backend->Run(plan, all_sizes, tensors_, outputs, stream_)
                   : visit_->Run(instruction.routine, tensors_, sizes, outputs);
      results_.assign(std::make_move_iterator(outputs.begin()),
                      std::make_move_iterator(outputs.end()));
    } else if (instruction.routine == Routine::kMove) {
      for (const int each : instruction.operands) results_.push_back(registers_[each]);
    } else if (instruction.routine == Routine::kNewArray) {
      results_.emplace_back(TensorArray(tensors_));
    } else if (instruction.routine <= Routine::kJoinArray) {
      UseArray(instruction, std::move(sizes));
    }
  }

  void UseArray(const Instruction& instruction, Sizes sizes) {
    const auto& array = std::get<TensorArray>(registers_[instruction.operands[0]]);
    const std::string& user = instruction.user;
    for (const Tensor& position :
         std::span(tensors_).subspan(instruction.routine == Routine::kWriteArray ? 1 : 0)) {
      sizes.push_back(*visit_->Export(position).data<int64_t>());
    }
    switch (instruction.routine) {
      case Routine::kWriteArray:
        results_.emplace_back(array.With(user, sizes[0], tensors_[0]));
        break;
      case Routine::kReadArray: results_.emplace_back(array.At(user, sizes[0])); break;
      case Routine::kPickElement: results_.emplace_back(array.Pick(user, sizes[0])); break;
      case Routine::kSliceArray:
        results_.emplace_back(array.Slice(user, sizes[0], sizes[1]));
        break;
      default: {
        const auto [joined, lengths] = array.Join(user, sizes[0], sizes[1] != 0, *visit_);
        results_ = {joined, lengths};
      }
    }
  }

  void End(Timeline& timeline, const Instruction& instruction) {
    visit_->Wait();
    int64_t& bytes = timeline.End(instruction.plan, 0, {}).bytes;
    const auto count = [&](const Value& value) {
      for (const Tensor& tensor : TensorsIn(value)) bytes += tensor.bytes();
    };
    for (const int each : instruction.operands) count(registers_[each]);
    std::ranges::for_each(results_, count);
  }

  void Keep(const Instruction& instruction) {
    for (const auto& [symbol, result, axis] : instruction.bindings) {
      symbols_[symbol] = instruction.routine == Routine::kDraw ? DrawBits(kDrawnBits)
                         : axis < 0 ? std::get<TensorArray>(results_[result]).length()
                                    : std::get<Tensor>(results_[result]).shape()[axis];
    }
    for (size_t i = 0; i < instruction.results.size(); ++i) {
      if (instruction.results[i] != Flow::kNowhere)
        registers_[instruction.results[i]] = std::move(results_[i]);
    }
    results_.clear();
  }

  const Flow& flow_;
  std::span<const Tensor> inputs_;
  Stream stream_;
  std::unique_ptr<Visit> visit_;
  std::vector<Value> registers_;
  Sizes symbols_;
  std::vector<Tensor> tensors_;  // Of the running instruction.
  std::vector<Value> results_;
};

void Ignore(const Instruction&, const Sizes&) {}

}  // namespace

void RefuseIndefinite(int64_t matrix) {
  Fail("cholesky: matrix {} is not positive definite", matrix);
}

std::vector<Tensor> Flow::Run(std::span<const Tensor> inputs, Stream stream) const {
  Execution execution(*this, inputs, {}, stream);
  execution.Run(Ignore);
  return execution.Outputs(inputs.empty() || !inputs[0].IsOnDevice());
}

void Flow::Run(std::span<const Tensor> inputs, std::span<const Tensor> buffers,
               Stream stream) const {
  if (std::ranges::any_of(
          outputs, [](const Output& output) { return output.kind != Tensor::Kind::kDense; })) {
    Fail("out cannot take a tensor array or sparse rows");
  }
  Execution execution(*this, inputs, buffers, stream);
  execution.Run(Ignore);
  const std::vector<Tensor> results = execution.Outputs(false);
  signature.CheckOutputs(buffers, results.size(), [&](size_t i) {
    return std::pair(results[i].dtype(), results[i].shape());
  });
  for (size_t i = 0; i < results.size(); ++i) execution.visit().Copy(buffers[i], results[i]);
}

int64_t Flow::TemporaryBytes(std::span<const Tensor> inputs) const {
  Execution execution(*this, inputs, {}, {});
  std::map<const void*, int64_t> at_peak;
  int64_t peak = 0;
  execution.Run([&](const Instruction& instruction, const Sizes& sizes) {
    auto live = execution.LiveBytes();
    int64_t bytes =
        std::exchange(execution.visit().scratch_bytes, 0) + instruction.plan.TemporaryBytes(sizes);
    for (const auto& [data, size] : live) bytes += size;
    if (bytes > peak) std::tie(peak, at_peak) = std::pair(bytes, std::move(live));
  });
  for (const auto& [data, size] : execution.LiveBytes()) peak -= at_peak[data];
  return peak;
}

}  // namespace tenfuse::runtime
