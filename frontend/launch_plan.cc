#include "frontend/launch_plan.h"

#include <unordered_set>

#include "ir/print.h"
#include "runtime/guard_pages.h"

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
    if (!std::ranges::contains(regions_[region], bytes)) regions_[region].push_back(bytes);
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

// Numbers a plan's buffers, and makes the steps that use them.
class StepMaker {
 public:
  StepMaker(const Lowered& lowered, codegen::SizeSlots& slots) : lowered_(lowered), slots_(slots) {}

  // Variants may share a temporary, to which each gives a place of its own.
  void Number(const Buffer* buffer) { numbers_[buffer] = count_++; }

  // Only those that the functions read, so that the plan keeps no other alive.
  std::vector<ConstantsRecipe::Source> NumberConstants(std::span<const codegen::Function> functions,
                                                       const ConstantSources& sources) {
    std::unordered_set<const Buffer*> read;
    for (const codegen::Function& function : functions)
      read.insert(function.buffers.begin(), function.buffers.end());
    std::vector<ConstantsRecipe::Source> found;
    for (const hlir::Constant& constant : lowered_.graph.constants) {
      if (!read.contains(constant.buffer)) continue;
      Number(constant.buffer);
      found.push_back(sources(*constant.elements));
    }
    return found;
  }

  runtime::Plan::Step Make(const hlir::Step& step, size_t number) {
    const codegen::Function& function = lowered_.functions[number];
    runtime::Plan::Step call{.function = number};
    for (const Buffer* buffer : function.buffers) call.buffers.push_back(NumberOf(buffer));
    call.sizes = slots_(function.sizes);
    call.tasks = slots_(step.tasks.extent());
    call.cycles = slots_(step.cycles);
    call.scratch_bytes = slots_(function.scratch_bytes);
    if (step.tasks.mapping == ir::Mapping::kBlock) {
      call.threads_y = slots_(step.tasks.body[0].extent());
      call.threads_x = slots_(step.tasks.body[0].body[0].extent());
    }
    return call;
  }

  LibraryProduct<Slot, int> Make(const LibraryProduct<Index, const Buffer*>& product) {
    return product.Map([&](Index size) { return slots_(size); },
                       [&](const Buffer* buffer) { return numbers_.at(buffer); });
  }

 private:
  // No kernel makes an empty tensor. A read of it has a guard that never holds, so any will do.
  int NumberOf(const Buffer* buffer) const {
    const bool is_absent = !numbers_.contains(buffer) && ir::Product(buffer->shape) == 0;
    return is_absent ? 0 : numbers_.at(buffer);
  }

  const Lowered& lowered_;
  codegen::SizeSlots& slots_;
  std::unordered_map<const Buffer*, int> numbers_;
  int count_ = 0;
};

std::vector<ConstantsRecipe::Packing> PlanPackings(const Lowered& lowered,
                                                   const ConstantSources& sources) {
  std::unordered_map<const Buffer*, size_t> last_reader;
  for (size_t i = 0; i < lowered.functions.size(); ++i) {
    for (const Buffer* buffer : lowered.functions[i].buffers) last_reader[buffer] = i;
  }
  std::vector<ConstantsRecipe::Packing> planned;
  size_t function = lowered.functions.size() - lowered.packings.size();
  for (const hlir::Packing& packing : lowered.packings) {
    auto& [setup, reads, way_back] = planned.emplace_back();
    codegen::SizeSlots slots(setup.signature);
    StepMaker steps(lowered, slots);
    steps.Number(packing.buffer);
    setup.signature.outputs.push_back({packing.buffer->dtype, slots(packing.buffer->shape)});
    reads = steps.NumberConstants({&lowered.functions[function], 1}, sources);
    setup.kernels.push_back({{slots(0), {steps.Make(packing.step, function)}, slots(0)}});
    if (packing.source && last_reader[packing.source] == function) way_back = packing.way_back;
    ++function;
  }
  return planned;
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

runtime::Plan MakeLaunchPlan(const Lowered& lowered, const ConstantSources& sources,
                             ConstantsRecipe& recipe) {
  const hlir::Graph& graph = lowered.graph;
  runtime::Plan plan{.failure_messages = graph.context->messages(),
                     .first_kernel = lowered.first_kernel};
  codegen::SizeSlots slots(plan.signature);
  DescribeSignature(graph, slots, plan.signature);

  StepMaker steps(lowered, slots);
  for (const Buffer* input : graph.inputs) steps.Number(input);
  for (const hlir::Output& output : graph.outputs) steps.Number(output.buffer);
  recipe.as_they_are = steps.NumberConstants(
      std::span(lowered.functions).first(lowered.functions.size() - lowered.packings.size()),
      sources);
  for (const hlir::Packing& packing : lowered.packings) steps.Number(packing.buffer);
  recipe.packings = PlanPackings(lowered, sources);
  const Arena arena = PlanArena(lowered);
  const Slot between_kernels = arena.LayOut(slots, plan);
  const auto add_temporary = [&](const Buffer* temporary) {
    steps.Number(temporary);
    const Slot bytes = slots(codegen::AlignedBytes(*temporary));
    if (runtime::GuardsPages()) plan.guarded_bytes.push_back(bytes);
    return bytes;
  };
  std::ranges::for_each(arena.tenants(), add_temporary);

  size_t next = 0;
  for (const hlir::Schedule& variants : lowered.schedules) {
    runtime::Plan::Kernel& kernel = plan.kernels.emplace_back();
    for (const hlir::Variant& variant : variants) {
      Slot end = between_kernels;
      for (const Buffer* temporary : variant.temporaries) {
        plan.temporary_offsets.push_back(end);
        end = slots.Apply(Kind::kAdd, end, add_temporary(temporary));
      }
      kernel.push_back({slots(variant.margin), {}, end});
      if (const auto& library = variant.library) kernel.back().library = steps.Make(*library);
      for (const hlir::Step& step : variant.steps)
        kernel.back().steps.push_back(steps.Make(step, next++));
    }
  }
  return plan;
}

}  // namespace tenfuse
