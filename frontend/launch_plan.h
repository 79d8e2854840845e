#pragma once

#include "codegen/size_slots.h"
#include "frontend/constants.h"
#include "frontend/lowering.h"

namespace tenfuse {

// Fills in the signature that `slots` compiles into.
void DescribeSignature(const hlir::Graph& graph, codegen::SizeSlots& slots,
                       runtime::Signature& signature);

// All but its code and its constants, for which it fills in the recipe.
runtime::Plan MakeLaunchPlan(const Lowered& lowered, const ConstantSources& sources,
                             ConstantsRecipe& recipe);

}  // namespace tenfuse
