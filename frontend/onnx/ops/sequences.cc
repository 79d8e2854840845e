// A sequence is a tensor array. While its items are known, reading one costs nothing at run time.
#include "frontend/onnx/ops/loops.h"

namespace tenfuse::onnx {
namespace {

constexpr int64_t kMaxItems = 4096;

Variable Length(Node& n) { return Scalar(n.b.ArrayLength(n[0])); }

// Counted from the front, if the items and the position are known. `room` is 1 to allow the end.
std::optional<int64_t> KnownPosition(Node& n, size_t input, int64_t room) {
  const int64_t length = std::ssize(n.ValueOf(0).items);
  if (length == 0 || length >= kMaxItems || (n.Has(input) && !n.ValueOf(input).constant)) return {};
  const int64_t given = n.Has(input) ? n.OneConstant(input) : length - 1 + room;
  return given == length && room == 1 ? length : Axis(given, length);
}

Results SequenceAt(Node& n) {
  const Variable given = As(n[1], Int(64));
  if (const auto position = KnownPosition(n, 1, 0)) return n.ValueOf(0).items[*position];
  return n.b.ArrayRead(n[0], n.b.Select(given < 0, given + Length(n), given));
}

Results SequenceInsert(Node& n) {
  const Variables items = n.ValueOf(0).items;
  if (const auto position = KnownPosition(n, 2, 1)) {
    return OfItems(n.b, n[0].dtype(),
                   Joined(Joined(Part(items, 0, *position), {n[1]}), Part(items, *position)));
  }
  if (n.Has(2)) Fail("a position is supported only if it and the sequence's length are constants");
  return n.b.ArrayWrite(n[1], Length(n), n[0]);
}

Results SequenceErase(Node& n) {
  const Variables items = n.ValueOf(0).items;
  const std::optional<int64_t> position = KnownPosition(n, 1, 0);
  if (!position)
    Fail("it is supported only if the position and the sequence's length are constants");
  return OfItems(n.b, n[0].dtype(), Joined(Part(items, 0, *position), Part(items, *position + 1)));
}

Results SequenceLength(Node& n) {
  const Variables& items = n.ValueOf(0).items;
  return items.empty() ? Length(n) : OfSizes(n.b, Int(64), {}, {items.size()});
}

Results ConcatFromSequence(Node& n) {
  const Variables& items = n.ValueOf(0).items;
  const int64_t axis = n.Int("axis");
  const bool stacks = n.Flag("new_axis");
  if (items.empty()) return n.b.ArrayToTensor(n[0], axis, stacks)[0];
  return stacks ? n.b.Stack(items, axis) : n.b.Concat(items, axis);
}

Results SplitToSequence(Node& n) {
  const Variable x = n[0];
  const int64_t axis = n.Int("axis", 0);
  const bool drops_axis = !n.Flag("keepdims", true) && !n.Has(1);
  if (n.Has(1) && Rank(n[1]) > 0) {
    const Shape sections = n.Sizes(1);
    return OfItems(n.b, x.dtype(),
                   Part(n.b.Split(x, Joined(sections, {0}), axis), 0, std::ssize(sections)));
  }
  const Size step = n.Has(1) ? n.OneSize(1) : 1;
  const Size count = CeilDiv(Dim(x, axis), step);
  const auto item = [&](const Size& i) {
    return drops_axis ? n.b.Gather(x, i, axis) : Sliced(x, axis, i * step, (i + 1) * step);
  };
  if (count.IsConstant() && count.value() <= kMaxItems) {
    Variables items;
    for (int64_t i = 0; i < count.value(); ++i) items.push_back(item(i));
    return OfItems(n.b, x.dtype(), items);
  }
  return Iterate(n.b, count, {n.b.CreateArray(x.dtype())}, {},
                 [&](const Size& i, const Variables& now) {
                   return Variables{n.b.ArrayWrite(item(i), i, now[0])};
                 });
}

}  // namespace

void AddSequences(Table& table) {
  Add(table, Folding::kNever,
      {
          {"ConcatFromSequence", ConcatFromSequence},
          {"SequenceAt", SequenceAt},
          {"SequenceConstruct",
           [](Node& n) { return OfItems(n.b, n[0].dtype(), VariablesOf(n.From(0))); }},
          {"SequenceEmpty", [](Node& n) { return n.b.CreateArray(n.Type("dtype", Float(32))); }},
          {"SequenceErase", SequenceErase},
          {"SequenceInsert", SequenceInsert},
          {"SequenceLength", SequenceLength},
          {"SplitToSequence", SplitToSequence},
      });
}

}  // namespace tenfuse::onnx
