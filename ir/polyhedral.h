#pragma once

#include <optional>
#include <string>

#include "ir/stmt.h"

// The questions that isl answers. Whatever is not affine counts as unknown, which errs safely.
namespace tenfuse::ir {

enum class Bounds : uint8_t {
  kInside,
  kOutside,  // Whatever the sizes, some read is out of range if there is any read at all.
  kUnknown,
};

// Is 0 <= index < extent wherever the guard holds?
Bounds CheckBounds(Index index, Index extent, Expr guard);

// Each describes a dependence that the change would break, if there is one.
// `order` lists the variables of the perfect nest at `loop`, outermost first.
std::optional<std::string> BrokenByReordering(const Stmt& loop, std::span<const Index> order);
std::optional<std::string> BrokenByMapping(const Stmt& loop, Mapping mapping);

}  // namespace tenfuse::ir
