#include "frontend/paddle/data_sizes.h"

#include "frontend/importing/helpers.h"

namespace tenfuse::paddle {

using namespace importing;

Size ClampedSize(const Variable& count, const Size& most) {
  NetBuilder b = count.builder();
  return Dim(b.Nonzero(Iota(b, most) < count), 0);
}

// The bound is the length of an empty tensor, which doubles until it is enough.
Size SizeFromData(const Variable& count) {
  NetBuilder b = count.builder();
  const auto ruler = [&](const Size& length) {
    return Variables{b.FillConstant({length, 0}, false)};
  };
  const Variables longest =
      b.WhileLoop([&](const Variables& now) { return count > Dim(now[0], 0); },
                  [&](const Variables& now) { return ruler(Dim(now[0], 0) * 2); }, ruler(64));
  // Any index but 0 is refused here.
  const Variable zero = b.Gather(b.FillConstant({1}, 0), -b.Min(count, 0));
  return ClampedSize(count + zero, Dim(longest[0], 0));
}

}  // namespace tenfuse::paddle
