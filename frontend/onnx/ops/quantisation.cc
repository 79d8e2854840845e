#include "frontend/onnx/ops/windows.h"

namespace tenfuse::onnx {
namespace {

using X = const Variable&;

// A scale or zero point: of the whole tensor, of each slice along `axis`, or of each block on it.
Variable Spread(Node& n, size_t input) {
  const int64_t axis = n.Int("axis", 1);
  const int64_t block = n.Int("block_size", 0);
  const Variable given = n[input];
  if (block != 0)
    return Sliced(n.b.Repeat(given, n.Positive("block_size"), axis), axis, 0, Dim(n[0], axis));
  return Product(given.shape()) == 1 ? Scalar(given) : Along(n.OfRank(input, 1), axis, Rank(n[0]));
}

// The cast saturates.
Variable Quantized(X scaled, X zero_point) {
  return As(As(scaled.builder().Round(scaled), Wide(scaled.dtype())) +
                As(zero_point, Wide(scaled.dtype())),
            zero_point.dtype());
}

Results QuantizeLinear(Node& n) {
  n.Ignore("saturate");  // It concerns the 8-bit floats alone.
  const auto stated = [&](std::string_view name, DType usual) {
    return n.Int(name, 0) == 0 ? usual : n.Type(name);
  };
  const DType precision = stated("precision", IsFloat(n[1].dtype()) ? n[1].dtype() : Float(32));
  const DType dtype = stated("output_dtype", n.Has(2) ? n[2].dtype() : UInt(8));
  const Variable zero_point =
      n.Has(2) ? As(Spread(n, 2), dtype) : n.b.FillConstant({}, 0, "", dtype);
  return Quantized(As(n[0], precision) / As(Spread(n, 1), precision), zero_point);
}

Results DequantizeLinear(Node& n) {
  const DType dtype = n.Int("output_dtype", 0) == 0 ? n[1].dtype() : n.Type("output_dtype");
  const Variable centred = n.Has(2) ? As(n[0], Int(32)) - As(Spread(n, 2), Int(32)) : n[0];
  return As(As(centred, Wide(dtype)) * As(Spread(n, 1), Wide(dtype)), dtype);
}

Results DynamicQuantizeLinear(Node& n) {
  NetBuilder& b = n.b;
  const Variable low = b.Min(b.ReduceMin(n[0]), 0);
  const Variable high = b.Max(b.ReduceMax(n[0]), 0);
  const Variable scale = b.Select(high == low, 1, (high - low) / 255);
  const Variable zero_point = As(b.Round(-low / scale), UInt(8));
  return {Quantized(n[0] / scale, zero_point), scale, zero_point};
}

// A vector of scales or zero points lies along `axis`.
Variable Parameter(X given, int64_t axis, int64_t rank) {
  return Product(given.shape()) == 1 ? Scalar(given)
         : Rank(given) == 1          ? Along(given, axis, rank)
                                     : given;
}

// In float64, whose sums of these products are exact and have the fast schedule.
Variable Centred(Node& n, size_t input, size_t zero_point, int64_t axis) {
  const Variable x = As(n[input], Float(64));
  return n.Has(zero_point) ? x - As(Parameter(n[zero_point], axis, Rank(x)), Float(64)) : x;
}

// The inputs are those of QLinearMatMul and QLinearConv.
Variable Requantized(Node& n, X sums, int64_t left_axis, int64_t right_axis) {
  const auto scale = [&](size_t input, int64_t axis) {
    return As(Parameter(n[input], axis, Rank(sums)), Float(32));
  };
  const Variable factor = scale(1, left_axis) * scale(4, right_axis) / As(Scalar(n[6]), Float(32));
  return Quantized(sums * As(factor, Float(64)), Scalar(n[7]));
}

Results QLinearConv(Node& n) {
  Variable sums = Convolved(n, Centred(n, 0, 2, 1), Centred(n, 3, 5, 0));
  if (n.Has(8)) sums = sums + Along(As(n[8], Float(64)), 1, Rank(sums));
  return Requantized(n, sums, 1, 1);
}

}  // namespace

void AddQuantisation(Table& table) {
  Add(table, Folding::kNever,
      {
          {"ConvInteger",
           [](Node& n) {
             return As(Convolved(n, Centred(n, 0, 2, 1), Centred(n, 1, 3, 0)), Int(32));
           }},
          {"DequantizeLinear", DequantizeLinear},
          {"DynamicQuantizeLinear", DynamicQuantizeLinear},
          {"MatMulInteger",
           [](Node& n) {
             return As(n.b.Matmul(Centred(n, 0, 2, -2), Centred(n, 1, 3, -1)), Int(32));
           }},
          {"QLinearConv", QLinearConv},
          {"QLinearMatMul",
           [](Node& n) {
             return Requantized(n, n.b.Matmul(Centred(n, 0, 2, -2), Centred(n, 3, 5, -1)), -2, -1);
           }},
          {"QuantizeLinear", QuantizeLinear},
      });
}

}  // namespace tenfuse::onnx
