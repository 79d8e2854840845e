#pragma once

#include "codegen/size_slots.h"
#include "frontend/pipeline.h"

namespace tenfuse {

// Fills in the signature that `slots` compiles into.
void DescribeSignature(const hlir::Graph& graph, codegen::SizeSlots& slots,
                       runtime::Signature& signature);

// All but its backend.
runtime::Plan MakeLaunchPlan(const Lowered& lowered);

}  // namespace tenfuse
