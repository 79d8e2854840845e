#pragma once

#include <tenfuse/size.h>

#include "ir/context.h"

namespace tenfuse {

// Between the public Size and the algebra.
struct SizeAccess {
  static Size Wrap(const std::shared_ptr<ir::Context>& context, ir::Index index);
  // Throws for a bare name, and for a size of another builder.
  static ir::Index Unwrap(const std::shared_ptr<ir::Context>& context, const Size& size);
  static const std::optional<std::string>& BareName(const Size& size) { return size.name_; }
  static const std::shared_ptr<ir::Context>& ContextOf(const Size& size) { return size.context_; }
};

}  // namespace tenfuse
