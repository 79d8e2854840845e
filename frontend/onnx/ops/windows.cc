#include "frontend/onnx/ops/windows.h"

#include "support/text.h"

namespace tenfuse::onnx {
namespace {

Shape Counts(Node& n, std::string_view name, size_t length, int64_t least) {
  const Integers counts = n.Ints(name, Integers(length, least));
  const auto is_valid = [&](int64_t count) { return count >= least && count <= kMaxSize; };
  if (counts.size() != length || !std::ranges::all_of(counts, is_valid))
    Fail("{} must be {} counts from {} up, got {}", name, length, least, ListText(counts));
  return {counts.begin(), counts.end()};
}

}  // namespace

Windows::Windows(Node& n, Shape kernel_shape)
    : kernel(std::move(kernel_shape)),
      strides(Counts(n, "strides", kernel.size(), 1)),
      dilations(Counts(n, "dilations", kernel.size(), 1)),
      auto_pad(n.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})) {
  if (n.Has("kernel_shape")) {
    const Shape stated = Counts(n, "kernel_shape", kernel.size(), 1);
    if (ConstantsOf(kernel) && stated != kernel) Fail("kernel_shape is not that of the weights");
  }
  const Shape pads = Counts(n, "pads", 2 * kernel.size(), 0);
  if (auto_pad != "NOTSET" && pads != Shape(pads.size(), 0))
    Fail("pads cannot be given beside auto_pad");
  before = Part(pads, 0, std::ssize(kernel));
  after = Part(pads, std::ssize(kernel));
}

void Windows::Share(size_t k, const Size& total) {
  before[k] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
  after[k] = total - before[k];
}

void Windows::FitTo(const Variable& x) {
  if (kernel.empty() || Rank(x) != std::ssize(kernel) + 2)
    Fail("a kernel of {} axes does not fit an input of rank {}", kernel.size(), Rank(x));
  for (size_t k = 0; k < kernel.size() && auto_pad.starts_with("SAME"); ++k) {
    const Size size = x.shape()[k + 2];
    Share(k, Max((CeilDiv(size, strides[k]) - 1) * strides[k] + Span(k) - size, 0));
  }
}

}  // namespace tenfuse::onnx
