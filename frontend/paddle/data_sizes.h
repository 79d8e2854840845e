#pragma once

#include <tenfuse/net_builder.h>

// The builder takes a size from data only as the count of `nonzero`, so these count positions.
namespace tenfuse::paddle {

// A 0-D int64, clamped to [0, most].
Size ClampedSize(const Variable& count, const Size& most);
// The same with no upper bound. A negative count fails the call.
Size SizeFromData(const Variable& count);

}  // namespace tenfuse::paddle
