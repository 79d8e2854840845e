#pragma once

#include "codegen/size_slots.h"
#include "frontend/pipeline.h"

namespace tenfuse {

// Fills in the signature that `slots` compiles into.
void DescribeSignature(const hlir::Graph& graph, codegen::SizeSlots& slots,
                       runtime::Signature& signature);

// All but its backend.
runtime::Plan MakeLaunchPlan(const Lowered& lowered);

// Its elements, on one axis.
Tensor TensorOf(const hlir::Constant& constant, Tensor::Dims shape);

// Fills in the constants that are packed for products, once the plan has its backend.
void PackConstants(const Lowered& lowered, runtime::Plan& plan);

}  // namespace tenfuse
