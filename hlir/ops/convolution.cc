// Each is a sum of products over one to three spatial axes: see hlir/contraction.h.
#include "hlir/ops/shapes.h"
#include "hlir/ops/windows.h"

namespace tenfuse::hlir {
namespace {

// A shape or a point of an image, or of the weights, whose `outer` axis is the output channel.
struct Place {
  Index outer;
  Index channel;
  Indices cell;
};

class Convolution {
 public:
  Convolution(const OpContext& op, size_t least_sides, size_t most_sides)
      : op_(op),
        operands_(op.OperandsAlike(Domain::kFloat)),
        sides_(operands_[0].rank() - 2),
        channels_last_(
            op.Choice("data_format", {"NCHW", "NHWC", "NCDHW", "NDHWC", "AnyLayout"}) % 2 == 1) {
    op.Require(operands_[1].rank() == sides_ + 2 && sides_ >= least_sides && sides_ <= most_sides,
               "needs two tensors of rank {}, got shapes {} and {}",
               least_sides == most_sides ? std::to_string(most_sides + 2) : "3, 4 or 5",
               operands_[0].shape, operands_[1].shape);
  }

  Value Forward(bool depthwise) {
    const Value& x = operands_[0];
    const Value& w = operands_[1];
    Measure(x.shape, w.shape, depthwise);
    return Sum(y_, w_.channel, w_.cell, [&](const Place& at, Index c, const Indices& tap) {
      return Padded(x, {at.outer, GroupStart(at.channel) + c, Cell(at.cell, tap)}) *
             Widen(w(Join({at.channel, c, tap})));
    });
  }

  // A convolution of dy, spread out by the stride, with the taps in reverse.
  Value DataGradient() {
    const Value& w = operands_[0];
    const Value& dy = operands_[1];
    Measure(GivenShape(), w.shape, false);
    RequireSameShape(op_, {.shape = Join(y_)}, dy);
    return Sum(x_, filters_per_group_, w_.cell, [&](const Place& at, Index o, Indices tap) {
      Place from{at.outer, (groups_ == 1 ? 0 : at.channel / w_.channel) * filters_per_group_ + o};
      Expr on_stride = True(op_.context());
      for (size_t i = 0; i < sides_; ++i) {
        tap[i] = w_.cell[i] - 1 - tap[i];
        const Index start = at.cell[i] + before_[i] - tap[i] * dilations_[i];
        on_stride = on_stride & NonNegative(op_.context(), -(start % strides_[i]));
        from.cell.push_back(start / strides_[i]);
      }
      const Index c = groups_ == 1 ? at.channel : at.channel % w_.channel;
      return Padded(dy, from, on_stride) * Widen(w(Join({from.channel, c, tap})));
    });
  }

  Value FilterGradient() {
    const Value& x = operands_[0];
    const Value& dy = operands_[1];
    op_.Require(!op_.Get<Indices>("output_shape").empty(), "backward_filter needs output_shape");
    Measure(x.shape, GivenShape(), false);
    RequireSameShape(op_, {.shape = Join(y_)}, dy);
    return Sum(w_, x_.outer, y_.cell, [&](const Place& at, Index image, const Indices& window) {
      return Padded(x, {image, GroupStart(at.outer) + at.channel, Cell(window, at.cell)}) *
             Widen(dy(Join({image, at.outer, window})));
    });
  }

 private:
  Place Split(std::span<const Index> all) const {
    const auto cell = all.subspan(channels_last_ ? 1 : 2, sides_);
    return {all[0], all[channels_last_ ? sides_ + 1 : 1], {cell.begin(), cell.end()}};
  }
  Indices Join(const Place& place) const {
    return Inserted(Inserted(place.cell, channels_last_ ? sides_ : 0, place.channel), 0,
                    place.outer);
  }

  // With none given, the smallest input that has dy's windows.
  Indices GivenShape() const {
    const auto& given = op_.Get<Indices>("output_shape");
    op_.Require(given.empty() || given.size() == sides_ + 2,
                "output_shape must have {} sizes, got {}", sides_ + 2, given);
    op_.RequireSizes(given);
    if (!given.empty()) return given;
    const Place w = Split(operands_[0].shape);
    Place x = Split(operands_[1].shape);
    x.channel = w.channel * op_.Get<Index>("groups");
    for (size_t i = 0; i < sides_; ++i) {
      const Index stride = ForSide(op_, "strides", i, sides_);
      const Index span = ForSide(op_, "dilations", i, sides_) * (w.cell[i] - 1) + 1;
      const Padding padding =
          PaddingOf(op_, "paddings", i, sides_, x.cell[i] * stride, stride, span);
      x.cell[i] = (x.cell[i] - 1) * stride + span - padding.before - padding.after;
    }
    return Join(x);
  }

  void Measure(const Indices& x, const Indices& w, bool depthwise) {
    x_ = Split(x);
    w_ = Split(w);
    groups_ = op_.Get<Index>("groups");
    op_.RequireAtMost(1, groups_, "groups must be at least 1, got {}", groups_);
    if (depthwise && groups_ == 1) groups_ = x_.channel;
    op_.Require(!depthwise || !w_.channel.IsConstant() || w_.channel == 1,
                "each filter must have one channel, got weights of shape {}", w);
    const std::string_view text =
        "an input of shape {} and weights of shape {} do not fit in {} groups";
    op_.RequireEqual(w_.channel * groups_, x_.channel, text, x, w, groups_);
    op_.RequireEqual(w_.outer % groups_, 0, text, x, w, groups_);
    filters_per_group_ = w_.outer / groups_;
    y_ = {x_.outer, w_.outer};
    for (size_t i = 0; i < sides_; ++i) {
      op_.RequireAtMost(1, w_.cell[i], "the filters are empty, in weights of shape {}", w);
      const Index stride = strides_.emplace_back(ForSide(op_, "strides", i, sides_));
      const Index span =
          dilations_.emplace_back(ForSide(op_, "dilations", i, sides_)) * (w_.cell[i] - 1) + 1;
      const Padding padding = PaddingOf(op_, "paddings", i, sides_, x_.cell[i], stride, span);
      before_.push_back(padding.before);
      y_.cell.push_back(CountWindows(op_, x_.cell[i], padding, stride, span));
    }
  }

  Index GroupStart(Index filter) const {
    return groups_ == 1 ? 0 : filter / filters_per_group_ * w_.channel;
  }

  Indices Cell(Indices window, const Indices& tap) const {
    for (size_t i = 0; i < sides_; ++i)
      window[i] = window[i] * strides_[i] + tap[i] * dilations_[i] - before_[i];
    return window;
  }

  Expr Padded(const Value& image, const Place& at, Expr real = {}) const {
    if (!real) real = True(op_.context());
    const Indices sizes = Split(image.shape).cell;
    for (size_t i = 0; i < sides_; ++i) real = real & IsWithin(op_, at.cell[i], sizes[i]);
    const Expr element = Widen(Guarded(image(Join(at)), real));
    return Select(real, element, Like(element, 0));
  }

  // For each place in the shape, over one axis and then a plane.
  Value Sum(const Place& shape, Index count, const Indices& plane,
            const std::function<Expr(const Place&, Index, const Indices&)>& term) const {
    const Value sum =
        op_.Reduce(Op::kAdd, Join(shape), Inserted(plane, 0, count), [&](const Indices& i) {
          return term(Split(i), i[sides_ + 2], {i.end() - std::ssize(plane), i.end()});
        });
    return Converted(op_, sum, operands_[0].dtype);
  }

  const OpContext& op_;
  Values operands_;
  size_t sides_;
  bool channels_last_;
  Place x_, w_, y_;
  Index groups_, filters_per_group_;
  Indices strides_, dilations_, before_;
};

Strategy Forward(size_t sides, bool depthwise) {
  return
      [=](const OpContext& op) { return Values{Convolution(op, sides, sides).Forward(depthwise)}; };
}

Values AnyDirection(const OpContext& op) {
  Convolution convolution(op, 1, 3);
  switch (op.Choice("conv_type", {"forward", "backward_data", "backward_filter"})) {
    case 0: return {convolution.Forward(false)};
    case 1: return {convolution.DataGradient()};
    default: return {convolution.FilterGradient()};
  }
}

}  // namespace

void AddConvolutionOperators(Registry& registry) {
  registry["conv2d"] = Forward(2, false);
  registry["depthwise_conv2d"] = Forward(2, true);
  registry["conv3d"] = Forward(3, false);
  registry["conv"] = AnyDirection;
}

}  // namespace tenfuse::hlir
