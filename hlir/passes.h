#pragma once

#include "hlir/graph.h"
#include "support/dump.h"

// Graph passes. Exact algebra needs no pass: the constructors in ir/expr.h apply it.
namespace tenfuse::hlir {

void RemoveDeadCode(Graph& graph);
void ShareCommonSubexpressions(Graph& graph);
using KnownTensors = std::unordered_map<const Buffer*, std::shared_ptr<ConstantData>>;
// By the interpreter. The definition has static sizes, and reads only what is known.
std::shared_ptr<ConstantData> Evaluate(const Definition& definition, const KnownTensors& known);
// Evaluates small tensors that depend on constants alone.
void FoldConstants(Graph& graph);

// Writes a map's body into its only reader.
void InlineSingleUses(Graph& graph);
// The same for maps that are cheaper to recompute than to keep.
void InlineCheapMaps(Graph& graph);
// Turns a reduction over a few terms into a map.
void UnrollReduction(Definition& definition);
void UnrollShortReductions(Graph& graph);
// Runs before anything is duplicated, so that a recomputed value equals itself.
void FormMultiplyAdds(Graph& graph);
Expr WithMultiplyAdds(Expr body);

// Drops axes of size 1, and splits axes where a reshape would otherwise divide or merge indices.
void RefineAxes(Graph& graph);

// Gives each output a definition of its own, so that it shares memory with nothing.
void SeparateOutputs(Graph& graph);

// Marks the contractions, and orders the axes of their results and of what follows them.
void ChooseLayouts(Graph& graph);

// Turns a reduction over short groups in many rows into one down columns, and a small one.
void WidenGroups(Graph& graph);
// Gives windows over small planes a padded copy to read.
void PadSmallPlanes(Graph& graph);

// All of the above, in order.
void Optimize(Graph& graph, bool inline_maps, bool for_cpu, Dump& dump);

}  // namespace tenfuse::hlir
