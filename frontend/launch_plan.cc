#include "frontend/launch_plan.h"

#include <unordered_set>

#include "ir/print.h"

namespace tenfuse {
namespace {

using ir::Buffer;
using ir::Index;
using runtime::Slot;
using Kind = runtime::SizeInstruction::Kind;

// Temporaries whose lives do not overlap share a region, which is as large as its largest tenant.
class Arena {
 public:
  void Claim(const Buffer* buffer) {
    const Index bytes = codegen::AlignedBytes(*buffer);
    const auto distance = [&](size_t region) {
      return std::abs(Hint(regions_[region][0]) - Hint(bytes));
    };
    const auto best = std::ranges::min_element(free_, {}, distance);
    const size_t region = best == free_.end() ? regions_.size() : *best;
    if (best == free_.end()) {
      regions_.emplace_back();
    } else {
      free_.erase(best);
    }
    if (std::ranges::count(regions_[region], bytes) == 0) regions_[region].push_back(bytes);
    tenants_.push_back(buffer);
    region_of_[buffer] = region;
  }

  void Release(const Buffer* buffer) {
    if (region_of_.contains(buffer)) free_.push_back(region_of_[buffer]);
  }

  const std::vector<const Buffer*>& tenants() const { return tenants_; }

  // Returns its size.
  Slot LayOut(codegen::SizeSlots& slots, runtime::Plan& plan) const {
    std::vector<Slot> starts = {slots(0)};
    for (const ir::Indices& sizes : regions_) {
      Slot largest = slots(sizes[0]);
      for (const Index size : std::span(sizes).subspan(1))
        largest = slots.Apply(Kind::kMax, largest, slots(size));
      starts.push_back(slots.Apply(Kind::kAdd, starts.back(), largest));
    }

    for (const Buffer* tenant : tenants_)
      plan.temporary_offsets.push_back(starts[region_of_.at(tenant)]);
    return starts.back();
  }

 private:
  std::vector<ir::Indices> regions_;
  std::vector<size_t> free_;
  std::vector<const Buffer*> tenants_;
  std::unordered_map<const Buffer*, size_t> region_of_;
};

Arena PlanArena(const Lowered& lowered) {
  std::unordered_map<const Buffer*, size_t> last_reader;
  for (size_t i = 0; i < lowered.kernels.size(); ++i) {
    for (const Buffer* read : lowered.kernels[i].Reads()) last_reader[read] = i;
  }
  Arena arena;
  for (size_t i = 0; i < lowered.kernels.size(); ++i) {
    for (const Buffer* written : lowered.kernels[i].Writes()) {
      if (!lowered.graph.IsOutput(written)) arena.Claim(written);
    }

    for (const Buffer* read : lowered.kernels[i].Reads()) {
      if (last_reader[read] == i) arena.Release(read);
    }
  }
  return arena;
}

}  // namespace

void DescribeSignature(const hlir::Graph& graph, codegen::SizeSlots& slots,
                       runtime::Signature& signature) {
  std::unordered_set<const ir::Node*> bound;
  for (const Buffer* input : graph.inputs) {
    signature.inputs.push_back({input->name, input->dtype, {}});
    for (const Index size : input->shape) {
      const bool binds = size.Is(ir::Op::kSymbol) && bound.insert(size.node()).second;
      signature.inputs.back().shape.push_back({slots(size), ToString(size), binds});
    }
  }
  for (const hlir::Output& output : graph.outputs)
    signature.outputs.push_back({output.buffer->dtype, slots(output.shape)});
  std::unordered_set<Slot> required;
  for (const auto& [margin, message] : graph.requirements) {
    if (required.insert(slots(margin)).second) {
      signature.requirements.push_back({slots(margin), message.text, slots(message.values)});
    }
  }
}

runtime::Plan MakeLaunchPlan(const Lowered& lowered) {
  const hlir::Graph& graph = lowered.graph;
  runtime::Plan plan{.failure_messages = graph.context->messages()};
  codegen::SizeSlots slots(plan.signature);
  DescribeSignature(graph, slots, plan.signature);

  std::unordered_map<const Buffer*, int> numbers;
  // Variants may share a temporary, to which each gives a place of its own.
  int count = 0;
  const auto number = [&](const Buffer* buffer) { numbers[buffer] = count++; };
  for (const Buffer* input : graph.inputs) number(input);
  for (const hlir::Output& output : graph.outputs) number(output.buffer);
  for (const hlir::Constant& constant : graph.constants) {
    number(constant.buffer);
    const Tensor elements = Tensor::View(constant.buffer->dtype, constant.data.get(),
                                         {ir::Product(constant.buffer->shape).constant()});
    plan.constants.push_back(elements.OwnedBy(std::const_pointer_cast<void>(constant.data)));
  }
  const Arena arena = PlanArena(lowered);
  const Slot between_kernels = arena.LayOut(slots, plan);
  for (const Buffer* tenant : arena.tenants()) number(tenant);

  size_t next = 0;
  for (const hlir::Schedule& variants : lowered.schedules) {
    runtime::Plan::Kernel& kernel = plan.kernels.emplace_back();
    for (const hlir::Variant& variant : variants) {
      Slot end = between_kernels;
      for (const Buffer* temporary : variant.temporaries) {
        number(temporary);
        plan.temporary_offsets.push_back(end);
        end = slots.Apply(Kind::kAdd, end, slots(codegen::AlignedBytes(*temporary)));
      }
      kernel.push_back({slots(variant.margin), {}, end});
      for (const hlir::Step& step : variant.steps) {
        const codegen::Function& function = lowered.functions[next];
        runtime::Plan::Step& call = kernel.back().steps.emplace_back();
        call.function = next++;
        for (const Buffer* buffer : function.buffers) call.buffers.push_back(numbers.at(buffer));
        call.sizes = slots(function.sizes);
        call.tasks = slots(step.tasks.extent());
        call.cycles = slots(step.cycles);
        call.scratch_bytes = slots(function.scratch_bytes);
        if (step.tasks.mapping != ir::Mapping::kBlock) continue;
        call.threads_y = slots(step.tasks.body[0].extent());
        call.threads_x = slots(step.tasks.body[0].body[0].extent());
      }
    }
  }
  return plan;
}

}  // namespace tenfuse
