#pragma once

#include "hlir/cpu/unpacking.h"
#include "hlir/program.h"
#include "runtime/plan.h"

namespace tenfuse {

// Both share the elements, which the tensor has on one axis.
Tensor TensorOf(const hlir::ConstantData& elements);
std::shared_ptr<hlir::ConstantData> ElementsOf(const Tensor& tensor);

// How a plan comes by its constants. It refers to the program's weights, so that the cache need not
// hold them.
struct ConstantsRecipe {
  // The number of the operation that has it, or what the compiler has worked out.
  using Source = std::variant<size_t, Tensor>;
  struct Packing {
    runtime::Plan setup;  // Its one output is the packed constant.
    std::vector<Source> reads;
    std::optional<hlir::Unpacking> way_back;  // If nothing later needs the one that it reads.
    TENFUSE_FIELDS(setup, reads, way_back)
  };

  std::vector<Source> as_they_are;
  std::vector<Packing> packings;
  TENFUSE_FIELDS(as_they_are, packings)

  // The plan's code has been loaded.
  void Fill(runtime::Plan& plan, const hlir::ProgramData& program) &&;
};

class ConstantSources {
 public:
  explicit ConstantSources(const hlir::ProgramData& program);
  ConstantsRecipe::Source operator()(const hlir::ConstantData& elements) const;

 private:
  std::unordered_map<const hlir::ConstantData*, size_t> operations_;
};

}  // namespace tenfuse
