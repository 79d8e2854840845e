#include "frontend/onnx/ops/loops.h"

namespace tenfuse::onnx {
namespace {

// An array that may be empty. Two reads agree on just those sizes that every element has.
Variable Stacked(NetBuilder& b, const Variable& array, const Size& length) {
  const auto stack = [&] { return Variables{b.ArrayToTensor(array, 0, true)[0]}; };
  if (Max(length, 1) == length) return WithSize(stack()[0], 0, length);
  Shape shape = b.ArrayRead(array, 0).shape();
  const Shape other = b.ArrayRead(array, 0).shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != other[axis]) shape[axis] = 0;
  }
  const auto empty = [&] {
    return Variables{b.FillConstant(Joined({0}, shape), 0, "", array.dtype())};
  };
  return WithSize(b.Cond(b.GreaterThan(length, 0), stack, empty)[0], 0, length);
}

// The count of trips is the length of an empty tensor. That makes it a size, which can slice.
Variables Run(NetBuilder& b, const Proceeds& proceeds, const std::optional<Size>& trips,
              const Variables& states, const std::vector<DType>& emitted, const Trip& trip) {
  const int64_t count = std::ssize(states);
  const auto counter = [&](const Size& done) { return b.FillConstant({done, 0}, false); };
  Variables carried = states;
  for (const DType dtype : emitted) carried.push_back(b.CreateArray(dtype));
  carried = b.WhileLoop(
      [&](const Variables& all) { return proceeds(Dim(all.back(), 0), Part(all, 0, count)); },
      [&](const Variables& all) {
        const Size done = Dim(all.back(), 0);
        Variables next = trip(done, Part(all, 0, count));
        if (next.size() + 1 != all.size())
          Fail("the body must give {} values, got {}", all.size() - 1, next.size());
        for (size_t i = count; i < next.size(); ++i) next[i] = b.ArrayWrite(next[i], done, all[i]);
        return Joined(next, {counter(done + 1)});
      },
      Joined(carried, {counter(0)}));
  const Size length = trips.value_or(Dim(carried.back(), 0));
  carried.pop_back();
  for (size_t i = count; i < carried.size(); ++i) carried[i] = Stacked(b, carried[i], length);
  return carried;
}

}  // namespace

Variables Iterate(NetBuilder& b, const Proceeds& proceeds, const Variables& states,
                  const std::vector<DType>& emitted, const Trip& trip) {
  return Run(b, proceeds, {}, states, emitted, trip);
}

Variables Iterate(NetBuilder& b, const Size& trips, const Variables& states,
                  const std::vector<DType>& emitted, const Trip& trip) {
  const auto proceeds = [&](const Size& done, const Variables&) { return b.LessThan(done, trips); };
  return Run(b, proceeds, trips, states, emitted, trip);
}

}  // namespace tenfuse::onnx
