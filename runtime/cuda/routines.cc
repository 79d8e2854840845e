#include "runtime/cuda/routines.h"

#include <algorithm>
#include <numeric>

#include "runtime/cuda/loaded_plan.h"
#include "support/arithmetic.h"

namespace tenfuse::runtime {

std::string RoutineKernelName(std::string_view stem, DType dtype) {
  return fmt::format("{}_{}", stem, Name(dtype));
}

std::vector<std::pair<Routine, DType>> KernelsNeededBy(Routine routine, DType dtype) {
  if (routine == Routine::kSelect) return {{routine, dtype}, {Routine::kSort, dtype}};
  if (routine == Routine::kScatter) return {{routine, dtype}, {Routine::kSort, DType::kInt64}};
  return {{routine, dtype}};
}

namespace cuda {
namespace {

// As in the kernels' source.
constexpr int64_t kThreads = 256;
constexpr int64_t kTile = 1024;
constexpr int64_t kSelectStretch = 16384;
constexpr int64_t kSearchBytes = int64_t{8} * (3 + 256);
constexpr int64_t kNonzeroStretch = 4096;

int64_t Parts(int64_t count, int64_t size) { return (count + size - 1) / size; }

class Routines {
 public:
  Routines(Visit& visit, Queue& queue, LoadedPlan& loaded)
      : visit_(visit), queue_(queue), loaded_(loaded) {}

  void Sort(const Tensor& x, std::span<const int64_t> sizes, std::span<const Tensor> results) {
    const Axis axis(sizes);
    if (x.size() == 0) return;
    const int64_t k = sizes[4];
    const Tensor places = SortItems(x, axis, sizes[3] != 0, k).places;
    ForEach(axis.lines() * k, "write_sorted", x, places, results[0], results[1], results[2],
            axis.lines(), axis.length, axis.inner, k);
  }

  void Select(const Tensor& x, std::span<const int64_t> sizes, std::span<const Tensor> results) {
    const Axis axis(sizes);
    const int64_t lines = axis.lines();
    const int64_t rank = sizes[3];
    if (lines == 0) return;
    if (axis.length <= kTile) {
      const Items items = SortItems(x, axis, false, rank + 1);
      return ForEach(lines, "first_of_last", x, items.keys, items.places, results[0], results[1],
                     lines, axis.length, axis.inner, rank + 1);
    }
    const Tensor searches = Zeros(lines * kSearchBytes);
    const int64_t blocks = lines * Parts(axis.length, kSelectStretch);
    for (int64_t shift = int64_t{8} * (ByteSize(x.dtype()) - 1); shift >= 0; shift -= 8) {
      Launch(blocks, "count_bytes", x.dtype(), x, searches, lines, axis.length, axis.inner, shift);
      Launch(Parts(lines, kThreads), "choose_byte", x.dtype(), searches, lines, rank, shift);
    }
    Launch(blocks, "find_key", x.dtype(), x, searches, lines, axis.length, axis.inner);
    ForEach(lines, "write_found", x, searches, results[0], results[1], lines, axis.length,
            axis.inner);
  }

  void Scatter(std::span<const Tensor> operands, std::span<const int64_t> sizes,
               const Tensor& result) {
    const Axis axis(sizes);
    const int64_t count = sizes[3];
    const Tensor& x = operands[0];
    const Tensor::Dims& shape = result.shape();
    visit_.Copy(result, Tensor::View(x.dtype(), x.data(), shape,
                                     Tensor::Dims(x.size() == 1 ? shape.size() : 0))
                            .OnDevice(x.device()));
    if (operands[1].size() == 0) return;
    const Tensor order =
        SortItems(operands[2], Axis(std::vector<int64_t>{1, count, 1}), false, count).places;
    ForEach(operands[1].size(), "scatter", result, operands[1], operands[2], order, axis.outer,
            axis.length, axis.inner, count, sizes[4]);
  }

  Tensor Nonzero(const Tensor& truth) {
    const int64_t blocks = Parts(truth.size(), kNonzeroStretch);
    const Tensor counts = visit_.Empty(DType::kInt64, {blocks});
    Launch(blocks, "nonzero", truth.dtype(), truth, counts, Tensor(), truth.size());
    const Tensor starts = visit_.Export(counts);
    const std::span each(starts.data<int64_t>(), blocks);
    Tensor offsets = visit_.Empty(DType::kInt64, {std::reduce(each.begin(), each.end())});
    std::exclusive_scan(each.begin(), each.end(), each.begin(), int64_t{0});
    Launch(blocks, "nonzero", truth.dtype(), truth, visit_.Import(starts), offsets, truth.size());
    return offsets;
  }

  void Cholesky(const Tensor& x, int64_t batch, int64_t order, const Tensor& result) {
    const Tensor failed = Zeros(8);
    Launch(batch, "cholesky", x.dtype(), x, result, failed, batch, order);
    const int64_t from_end = *static_cast<const int64_t*>(visit_.Export(failed).data());
    if (from_end > 0) RefuseIndefinite(batch - from_end);
  }

  void Solve(std::span<const Tensor> operands, std::span<const int64_t> sizes,
             const Tensor& result) {
    ForEach(sizes[0] * sizes[2], "solve", operands[0], operands[1], result, sizes[0], sizes[1],
            sizes[2]);
  }

 private:
  struct Items {
    Tensor keys;
    Tensor places;
  };

  // The first k of each line.
  Items SortItems(const Tensor& x, const Axis& axis, bool descending, int64_t k) {
    const int64_t lines = axis.lines();
    const int64_t tile = std::min(PowerOfTwoCeiling(axis.length), kTile);
    int64_t runs = Parts(axis.length, tile);
    int64_t size = std::min(tile, k);
    const auto room = [&](int64_t count) {
      return Items{visit_.Scratch(count * std::max(ByteSize(x.dtype()), 4)),
                   visit_.Scratch(count * 8)};
    };
    Items items = room(lines * runs * size);
    Launch(Parts(lines * runs * tile, kTile), "sort_tiles", x.dtype(), x, items.keys, items.places,
           lines, axis.length, axis.inner, descending ? -1 : 0, tile, size);
    for (; runs > 1; runs = Parts(runs, 2)) {
      const int64_t keep = std::min(2 * size, k);
      const Items merged = room(lines * Parts(runs, 2) * keep);
      Launch(Parts(lines * (runs + 1) * size, kThreads), "merge_runs", x.dtype(), items.keys,
             items.places, merged.keys, merged.places, lines, runs, size, keep);
      visit_.scratch_bytes -= runs > 2 ? items.keys.bytes() + items.places.bytes() : 0;
      items = merged;
      size = keep;
    }
    return items;
  }

  Tensor Zeros(int64_t bytes) {
    Tensor zeros = visit_.Scratch(bytes);
    TheDriver().cuMemsetD8Async(zeros.data(), 0, bytes, queue_.stream());
    return zeros;
  }

  static int64_t Argument(int64_t size) { return size; }
  static int64_t Argument(const Tensor& tensor) { return reinterpret_cast<int64_t>(tensor.data()); }

  // Each kernel loops if it has too few blocks.
  template <typename... Arguments>
  void Launch(int64_t blocks, std::string_view stem, DType dtype, const Arguments&... arguments) {
    constexpr int64_t kMostBlocks = 1 << 20;
    if (blocks == 0) return;
    const KernelCall call{loaded_.function(RoutineKernelName(stem, dtype)),
                          static_cast<unsigned>(std::min(blocks, kMostBlocks)),
                          kThreads,
                          1,
                          {Argument(arguments)...}};
    loaded_.launcher().Launch({&call, 1}, queue_);
  }
  // A thread for each of `count` things, in the dtype of the first argument.
  template <typename... Arguments>
  void ForEach(int64_t count, std::string_view stem, const Tensor& first,
               const Arguments&... arguments) {
    Launch(Parts(count, kThreads), stem, first.dtype(), first, arguments...);
  }

  Visit& visit_;
  Queue& queue_;
  LoadedPlan& loaded_;
};

}  // namespace

void RunRoutine(Routine routine, std::span<const Tensor> operands, std::span<const int64_t> sizes,
                std::span<Tensor> results, Visit& visit, Queue& queue, LoadedPlan& loaded) {
  Routines routines(visit, queue, loaded);
  switch (routine) {
    case Routine::kSort: return routines.Sort(operands[0], sizes, results);
    case Routine::kSelect: return routines.Select(operands[0], sizes, results);
    case Routine::kScatter: return routines.Scatter(operands, sizes, results[0]);
    case Routine::kCholesky: return routines.Cholesky(operands[0], sizes[0], sizes[1], results[0]);
    case Routine::kSolve: return routines.Solve(operands, sizes, results[0]);
    default: results[0] = routines.Nonzero(operands[0]);
  }
}

}  // namespace cuda
}  // namespace tenfuse::runtime
