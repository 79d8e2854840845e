// Operators that move data. Each is arithmetic on the index, so fusion leaves no copy behind.
#include "hlir/ops/shapes.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

Values Reshape(const OpContext& op) {
  const Value x = op.Operand(0);
  const auto& given = op.Get<Indices>("shape");
  op.Require(std::ranges::count(given, Index(-1)) <= 1, "only one size can be -1, got {}", given);
  Indices shape = given;
  for (size_t i = 0; i < shape.size(); ++i) {
    op.Require(given[i] != 0 || i < x.rank(), "size 0 at axis {} of {} has nothing to copy in {}",
               i, given, x.shape);
    if (given[i] == 0) shape[i] = x.shape[i];
    if (given[i] == -1) shape[i] = 1;
  }
  op.RequireSizes(shape);
  const std::string_view text = "cannot turn shape {} into {}";
  const Index count = ir::Product(x.shape);
  if (const auto open = std::ranges::find(given, Index(-1)); open != given.end()) {
    const Index known = ir::Product(shape);
    if (SplitMultiples(count, known).rest != 0 || known == 0) {
      op.RequireAtMost(1, known, text, x.shape, given);
    }
    shape[open - given.begin()] = count / known;
  }
  op.RequireEqual(ir::Product(shape), count, text, x.shape, given);
  return {Reshaped(op, x, shape)};
}

Values Squeeze(const OpContext& op) {
  const Value x = op.Operand(0);
  const std::vector<size_t> axes = op.Axes("axes", x.rank());
  Indices shape;
  for (size_t i = 0; i < x.rank(); ++i) {
    if (axes.empty() ? x.shape[i] != 1 : !std::ranges::contains(axes, i)) {
      shape.push_back(x.shape[i]);
    } else {
      op.RequireEqual(x.shape[i], 1, "axis {} must have size 1, got shape {}", i, x.shape);
    }
  }
  return {op.Compute(shape, [&](Indices i) {
    if (axes.empty()) return x(Delinearize(Linearize(i, shape), x.shape));
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      if (std::ranges::contains(axes, axis)) i.insert(i.begin() + std::ptrdiff_t(axis), 0);
    }
    return x(i);
  })};
}

Values ExpandDims(const OpContext& op) {
  const Value x = op.Operand(0);
  const size_t rank = x.rank() + op.Get<Indices>("axes").size();
  const std::vector<size_t> axes = op.Axes("axes", rank);
  Indices shape(rank, 1);
  for (size_t i = 0, next = 0; i < rank; ++i) {
    if (!std::ranges::contains(axes, i)) shape[i] = x.shape[next++];
  }
  return {Reshaped(op, x, shape)};
}

Values Transpose(const OpContext& op) {
  const Value x = op.Operand(0);
  op.Require(op.Get<Indices>("axes").size() == x.rank(),
             "needs a permutation of all {} axes, got {}", x.rank(), op.Get<Indices>("axes"));
  const std::vector<size_t> axes = op.Axes("axes", x.rank());
  Indices shape;
  for (const size_t axis : axes) shape.push_back(x.shape[axis]);
  return {op.Compute(shape, [&](const Indices& i) {
    Indices from(i.size());
    for (size_t k = 0; k < i.size(); ++k) from[axes[k]] = i[k];
    return x(from);
  })};
}

Values Reverse(const OpContext& op) {
  const Value x = op.Operand(0);
  const std::vector<size_t> axes = op.Axes("axes", x.rank());
  return {op.Compute(x.shape, [&](Indices i) {
    for (const size_t axis : axes) i[axis] = x.shape[axis] - 1 - i[axis];
    return x(i);
  })};
}

Values BroadcastTo(const OpContext& op) {
  const Value x = op.Operand(0);
  const auto& shape = op.Get<Indices>("shape");
  const std::string_view text = "cannot broadcast shape {} to {}";
  op.Require(x.rank() <= shape.size(), text, x.shape, shape);
  std::vector<size_t> axes;
  if (op.Has("axes")) {
    axes = op.Axes("axes", shape.size());
    op.Require(axes.size() == x.rank() && std::ranges::is_sorted(axes),
               "broadcast_axes must be {} increasing axes, got {}", x.rank(),
               op.Get<Indices>("axes"));
  } else {
    for (size_t i = shape.size() - x.rank(); i < shape.size(); ++i) axes.push_back(i);
    if (x.rank() == 1 && x.shape[0] != 1 && x.shape[0] != shape.back()) {
      const auto same = std::ranges::find(shape, x.shape[0]);
      if (same != shape.end()) axes[0] = same - shape.begin();
    }
  }
  Indices facing;
  for (const size_t axis : axes) {
    const Index size = x.shape[facing.size()];
    const Index distance = Max(size - shape[axis], shape[axis] - size);
    op.RequireAtMost(Min(distance, BroadcastStep(size)), 0, text, x.shape, shape);
    facing.push_back(shape[axis]);
  }
  return {op.Compute(shape, [&](const Indices& i) {
    Indices picked;
    for (const size_t axis : axes) picked.push_back(i[axis]);
    return x(BroadcastIndices(x.shape, facing, picked));
  })};
}

Value Concatenated(const OpContext& op, const Values& parts, size_t axis) {
  const Indices& first = parts[0].shape;
  Indices starts = {0};
  for (const Value& part : parts) {
    const std::string_view text = "shapes must match apart from axis {}, got {} and {}";
    op.Require(part.rank() == first.size(), text, axis, first, part.shape);
    for (size_t i = 0; i < first.size(); ++i) {
      if (i != axis) op.RequireEqual(part.shape[i], first[i], text, axis, first, part.shape);
    }
    starts.push_back(starts.back() + part.shape[axis]);
  }
  Indices shape = first;
  shape[axis] = starts.back();
  return op.Compute(shape, [&](const Indices& i) {
    const auto before = [&](size_t part) { return IsLess(op.context(), i[axis], starts[part]); };
    const auto among = [&](this const auto& self, size_t begin, size_t end) -> Expr {
      if (const size_t middle = (begin + end) / 2; middle > begin) {
        const Expr left = self(begin, middle);
        return Select(before(middle), left, self(middle, end));
      }
      Indices from = i;
      from[axis] = i[axis] - starts[begin];
      return Guarded(parts[begin](from), ~before(begin) & before(end));
    };
    return among(0, parts.size());
  });
}

Values Concat(const OpContext& op) {
  op.Require(op.operand_count() > 0, "needs at least one tensor");
  const Values parts = op.OperandsAlike();
  return {Concatenated(op, parts, op.Axis(op.Get<Index>("axis"), parts[0].rank()))};
}

Values Stack(const OpContext& op) {
  op.Require(op.operand_count() > 0, "needs at least one tensor");
  const Values parts = op.OperandsAlike();
  const size_t axis = op.Axis(op.Get<Index>("axis"), parts[0].rank() + 1);
  Values layers;
  for (const Value& part : parts) {
    RequireSameShape(op, parts[0], part);
    layers.push_back(op.Compute(Inserted(parts[0].shape, axis, 1),
                                [&](const Indices& i) { return part(Without(i, axis)); }));
  }
  return {Concatenated(op, layers, axis)};
}

Values Flatten(const OpContext& op) {
  const Value x = op.Operand(0);
  const Indices given = x.rank() == 0 ? Indices{1} : x.shape;
  const size_t start = op.Axis(op.Get<Index>("start_axis"), given.size());
  const size_t stop = op.Axis(op.Get<Index>("stop_axis"), given.size());
  op.Require(start <= stop, "start_axis {} comes after stop_axis {}", start, stop);
  Indices shape;
  for (size_t axis = 0; axis < given.size(); ++axis) {
    if (axis <= start || axis > stop) shape.emplace_back(1);
    shape.back() = shape.back() * given[axis];
  }
  return {Reshaped(op, x, shape)};
}

Values Repeat(const OpContext& op) {
  const Value x = op.Operand(0);
  const size_t axis = op.Axis(op.Get<Index>("axis"), x.rank());
  const Index repeats = op.Get<Index>("repeats");
  op.RequireAtMost(1, repeats, "repeats must be at least 1, got {}", repeats);
  return {op.Compute(With(x.shape, axis, x.shape[axis] * repeats),
                     [&](const Indices& i) { return x(With(i, axis, i[axis] / repeats)); })};
}

Values Tile(const OpContext& op) {
  const Value x = op.Operand(0);
  Indices shape = op.Get<Indices>("repeat_times");
  op.RequireSizes(shape);
  if (shape.size() < x.rank()) shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  const size_t extra = shape.size() - x.rank();
  for (size_t axis = 0; axis < x.rank(); ++axis)
    shape[extra + axis] = shape[extra + axis] * x.shape[axis];
  return {op.Compute(shape, [&](const Indices& i) {
    Indices from;
    for (size_t axis = 0; axis < x.rank(); ++axis) from.push_back(i[extra + axis] % x.shape[axis]);
    return x(from);
  })};
}

Values BitcastConvert(const OpContext& op) {
  const Value x = op.Operand(0);
  const DType dtype = op.Get<DType>("dtype");
  const int from = 8 * ByteSize(x.dtype);
  const int to = 8 * ByteSize(dtype);
  const DType wide = UInt(std::max(from, to));
  const auto bits = [&](const Indices& i) {
    return Cast(IsFloat(x.dtype) ? Bitcast(x(i), UInt(from)) : Cast(x(i), UInt(from)), wide);
  };
  const auto value = [&](Expr e) {
    return IsFloat(dtype) ? Bitcast(Cast(e, UInt(to)), dtype) : Cast(Cast(e, UInt(to)), dtype);
  };
  if (from == to) return {op.Compute(x.shape, [&](const Indices& i) { return value(bits(i)); })};
  if (from > to) {
    return {op.Compute(Inserted(x.shape, x.rank(), from / to), [&](const Indices& i) {
      return value(bits(Without(i, x.rank())) >> Cast(Expr(op.context(), i.back() * to), wide));
    })};
  }
  const std::string_view text = "{} to {} needs a last axis of size {}, got shape {}";
  op.Require(x.rank() > 0, text, x.dtype, dtype, to / from, x.shape);
  op.RequireEqual(x.shape.back(), to / from, text, x.dtype, dtype, to / from, x.shape);
  return {op.Compute(Without(x.shape, x.rank() - 1), [&](const Indices& i) {
    Expr joined = FromBits(op.context(), wide, 0);
    for (int part = 0; part < to / from; ++part)
      joined = joined | (bits(Inserted(i, i.size(), part)) << (part * from));
    return value(joined);
  })};
}

Values Split(const OpContext& op) {
  constexpr int64_t kMaxParts = 1 << 16;
  const Value x = op.Operand(0);
  const size_t axis = op.Axis(op.Get<Index>("axis"), x.rank());
  const Index whole = x.shape[axis];
  const auto& given = op.Get<Indices>("sections");
  Indices sizes = given;
  if (given.size() == 1) {
    const int64_t count = given[0].constant();
    op.Require(count >= 1 && count <= kMaxParts, "the number of parts must be in [1, {}], got {}",
               kMaxParts, given[0]);
    op.RequireEqual(whole % count, 0, "size {} does not divide into {} equal parts", whole, count);
    sizes.assign(count, whole / count);
  } else {
    op.Require(!given.empty() && std::ranges::count(given, Index(-1)) <= 1,
               "needs sections, of which one at most is -1, got {}", given);
    Index left = whole;
    for (const Index size : given) left = left - (size == -1 ? 0 : size);
    const std::string_view text = "sections {} do not add up to size {}";
    if (const auto open = std::ranges::find(sizes, Index(-1)); open != sizes.end()) {
      op.RequireAtMost(0, left, text, given, whole);
      *open = left;
    } else {
      op.RequireEqual(left, 0, text, given, whole);
    }
  }
  Values parts;
  Index start = 0;
  for (const Index size : sizes) {
    Indices shape = x.shape;
    shape[axis] = size;
    parts.push_back(op.Compute(shape, [&](Indices i) {
      i[axis] = i[axis] + start;
      return x(i);
    }));
    start = start + size;
  }
  return parts;
}

Strategy Triangle(bool lower) {
  return [=](const OpContext& op) -> Values {
    const Value x = op.Operand(0);
    op.Require(x.rank() >= 2, "needs rank 2 or more, got shape {}", x.shape);
    Index diagonal = op.Get<Index>("diagonal");
    if (diagonal.IsConstant()) diagonal = Clamp(diagonal, -kMaxSize, kMaxSize);
    return {op.Compute(x.shape, [&](const Indices& i) {
      const Index above = i[x.rank() - 1] - i[x.rank() - 2] - diagonal;
      const Expr kept = NonNegative(op.context(), lower ? -above : above);
      return Select(kept, x(i), FromBits(op.context(), x.dtype, 0));
    })};
  };
}

}  // namespace

void AddLayoutOperators(Registry& registry) {
  registry["reshape"] = Reshape;
  registry["squeeze"] = Squeeze;
  registry["expand_dims"] = ExpandDims;
  registry["transpose"] = Transpose;
  registry["reverse"] = Reverse;
  registry["broadcast_to"] = BroadcastTo;
  registry["concat"] = Concat;
  registry["split"] = Split;
  registry["stack"] = Stack;
  registry["flatten"] = Flatten;
  registry["repeat"] = Repeat;
  registry["tile"] = Tile;
  registry["bitcast_convert"] = BitcastConvert;
  registry["tril"] = Triangle(true);
  registry["triu"] = Triangle(false);
}

}  // namespace tenfuse::hlir
