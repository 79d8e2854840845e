#pragma once

#include "hlir/lower.h"
#include "support/library_product.h"

// A kernel's schedule, and the parts of making one that are the same for each target.
namespace tenfuse::hlir {

// One function of a kernel. Its outermost loop is over a CPU's tasks or a GPU's blocks.
struct Step {
  ir::Stmt tasks;
  Index cycles;  // On a CPU: an estimate, from which the runtime decides how many threads to wake.
  bool narrow = false;  // On a GPU: the variant's margin proves that 32-bit indices are enough.
};

struct Variant {
  Index margin;  // The first variant whose margin is not negative runs.
  std::vector<Step> steps;
  std::vector<const Buffer*> temporaries;
  std::string summary;
  std::optional<LibraryProduct<Index, const Buffer*>> library;  // On a GPU. It runs first.
};

// A few variants at most, chosen between by sizes at launch. The last one always applies.
using Schedule = std::vector<Variant>;

// The outer axis along which the largest reduction reads consecutive elements.
std::optional<size_t> ContiguousAxis(const Kernel& kernel);
// Whether that axis is kept, as in a sum down columns.
bool RunsByColumns(const Kernel& kernel);

// The points of the outer axes that are spanned, or of those that are not.
Index CountOf(const Kernel& kernel, bool spanned);

// The fewest terms of a reduction that is cut into chunks and whose result is not 0-D.
std::optional<Index> FewestChunkedTerms(const Kernel& kernel);

// Loops in which each reduction runs whole, or in this many chunks.
ir::Block LowerWholeRows(Kernel kernel);
ChunkedLoops LowerInChunks(const Kernel& kernel, Index count);

// Flattens the accesses, and joins the loops that then walk memory as one.
ir::Block Canonical(const ir::Block& block);

// Where sizes that broadcast decide the innermost strides, equal sizes deserve a variant.
struct EqualSizes {
  Index margin;
  ir::Rewriter assume;
};
std::optional<EqualSizes> FindEqualSizes(const ir::Block& block);

}  // namespace tenfuse::hlir
