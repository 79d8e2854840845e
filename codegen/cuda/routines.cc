#include "codegen/cuda/routines.h"

#include <fmt/core.h>

#include "codegen/cuda/spelling.h"
#include "ir/scalar.h"
#include "runtime/cuda/routines.h"

namespace tenfuse::codegen {
namespace {

// In these, T is the dtype as stored, and an @ is the start of a kernel of 256 threads.
constexpr std::string_view kCommon = R"(
#define EACH(i, count) for (i64 i = i64(blockIdx.x) * 256 + threadIdx.x; i < (count); i += i64(gridDim.x) * 256)
#define EACH_BLOCK(b, count) for (i64 b = blockIdx.x; b < (count); b += gridDim.x)
HELPER i64 start_of(i64 line, i64 size, i64 inner) { return line / inner * size * inner + line % inner; }
)";

// Tiles are sorted in shared memory, and then merged in pairs of runs, of which the first `keep`
// items are kept. An item is a key and its place, so no two are equal and the order is stable.
constexpr std::string_view kSort = R"(
constexpr i64 NOWHERE = 0x7fffffffffffffff;
HELPER bool before(Key a, i64 i, Key b, i64 j) { return a < b || (a == b && i < j); }

@sort_tiles(const T* x, Key* keys, i64* places, i64 lines, i64 length, i64 inner, i64 flip, i64 tile, i64 keep) {
  __shared__ Key key[1024];
  __shared__ i64 place[1024];
  const i64 runs = (length + tile - 1) / tile;
  EACH_BLOCK(block, (lines * runs * tile + 1023) / 1024) {
    for (int slot = threadIdx.x; slot < 1024; slot += 256) {
      const i64 run = (block * 1024 + slot) / tile, at = run % runs * tile + slot % tile;
      const bool real = run < lines * runs && at < length;
      key[slot] = real ? key_of(x[start_of(run / runs, length, inner) + at * inner]) ^ Key(flip) : ~Key(0);
      place[slot] = real ? at : NOWHERE;
    }
    __syncthreads();
    for (int size = 2; size <= tile; size *= 2) {
      for (int gap = size / 2; gap > 0; gap /= 2) {
        for (int pair = threadIdx.x; pair < 512; pair += 256) {
          const int a = 2 * pair - (pair & (gap - 1)), b = 2 * gap == size ? a ^ (size - 1) : a + gap;
          const Key key_a = key[a], key_b = key[b];
          const i64 place_a = place[a], place_b = place[b];
          if (before(key_b, place_b, key_a, place_a)) key[a] = key_b, key[b] = key_a, place[a] = place_b, place[b] = place_a;
        }
        __syncthreads();
      }
    }
    for (int slot = threadIdx.x; slot < 1024; slot += 256) {
      const i64 run = (block * 1024 + slot) / tile, to = run * keep + slot % tile;
      if (run < lines * runs && slot % tile < keep) keys[to] = key[slot], places[to] = place[slot];
    }
    __syncthreads();
  }
}

// Each item finds its own rank by a search in the other run. A last run may have none beside it.
@merge_runs(const Key* keys, const i64* places, Key* to_keys, i64* to_places, i64 lines, i64 runs, i64 size, i64 keep) {
  const i64 pairs = (runs + 1) / 2;
  EACH(i, lines * pairs * 2 * size) {
    const i64 line = i / size / (2 * pairs), run = i / size % (2 * pairs), own = (line * runs + run) * size + i % size;
    const Key key = run < runs ? keys[own] : ~Key(0);
    const i64 place = run < runs ? places[own] : NOWHERE, other = (line * runs + (run ^ 1)) * size;
    i64 low = 0, high = (run ^ 1) < runs ? size : 0;
    while (low < high) {
      const i64 middle = (low + high) / 2, at = other + middle;
      const bool earlier = run % 2 ? !before(key, place, keys[at], places[at]) : before(keys[at], places[at], key, place);
      if (earlier) low = middle + 1; else high = middle;
    }
    const i64 rank = i % size + low, to = (line * pairs + run / 2) * keep + rank;
    if (rank < keep) to_keys[to] = key, to_places[to] = place;
  }
}

@write_sorted(const T* x, const i64* places, T* values, i64* indices, i64* ranks, i64 lines, i64 length, i64 inner, i64 k) {
  EACH(i, lines * k) {
    const i64 from = start_of(i / k, length, inner) + places[i] * inner, to = start_of(i / k, k, inner) + i % k * inner;
    if (values) values[to] = x[from];
    if (indices) indices[to] = places[i];
    if (ranks) ranks[from] = i % k;
  }
}
)";

// A short line is sorted. In a long one the key is found a byte at a time from the highest, by
// counting the keys that agree with the bytes found so far.
constexpr std::string_view kSelect = R"(
struct Search { u64 key; i64 passed; u64 last_from_end; u64 counts[256]; };
constexpr i64 STRETCH = 16384;

@first_of_last(const T* x, const Key* keys, const i64* places, T* values, i64* indices, i64 lines, i64 length, i64 inner, i64 k) {
  EACH(line, lines) {
    i64 at = line * k + k - 1;
    while (at > line * k && keys[at - 1] == keys[at]) --at;
    values[line] = x[start_of(line, length, inner) + places[at] * inner];
    indices[line] = places[at];
  }
}

@count_bytes(const T* x, Search* searches, i64 lines, i64 length, i64 inner, i64 shift) {
  __shared__ u32 counts[256];
  const i64 stretches = (length + STRETCH - 1) / STRETCH;
  EACH_BLOCK(block, lines * stretches) {
    Search& search = searches[block / stretches];
    const T* line = x + start_of(block / stretches, length, inner);
    const i64 begin = block % stretches * STRETCH, end = smaller(begin + STRETCH, length);
    const u64 found = search.key >> shift >> 8;
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (i64 at = begin + threadIdx.x; at < end; at += 256) {
      const u64 high = key_of(line[at * inner]) >> shift;
      if (high >> 8 == found) atomicAdd(&counts[high & 255], 1u);
    }
    __syncthreads();
    if (counts[threadIdx.x]) atomicAdd(&search.counts[threadIdx.x], u64(counts[threadIdx.x]));
  }
}

@choose_byte(Search* searches, i64 lines, i64 rank, i64 shift) {
  EACH(line, lines) {
    Search& search = searches[line];
    u64 byte = 0;
    while (byte < 255 && search.passed + i64(search.counts[byte]) <= rank) search.passed += search.counts[byte++];
    search.key |= byte << shift;
    for (int i = 0; i < 256; ++i) search.counts[i] = 0;
  }
}

@find_key(const T* x, Search* searches, i64 lines, i64 length, i64 inner) {
  const i64 stretches = (length + STRETCH - 1) / STRETCH;
  EACH_BLOCK(block, lines * stretches) {
    Search& search = searches[block / stretches];
    const T* line = x + start_of(block / stretches, length, inner);
    const i64 begin = block % stretches * STRETCH, end = smaller(begin + STRETCH, length);
    const u64 key = search.key;
    i64 first = length;
    for (i64 at = begin + threadIdx.x; at < end; at += 256) first = key_of(line[at * inner]) == key ? smaller(first, at) : first;
    if (first < length) atomicMax(&search.last_from_end, u64(length - 1 - first));
  }
}

@write_found(const T* x, const Search* searches, T* values, i64* indices, i64 lines, i64 length, i64 inner) {
  EACH(line, lines) {
    indices[line] = length - 1 - searches[line].last_from_end;
    values[line] = x[start_of(line, length, inner) + indices[line] * inner];
  }
}
)";

// The positions come sorted. The first of each run applies the whole run in order, with no atomics.
constexpr std::string_view kScatter = R"(
@scatter(T* result, const T* updates, const i64* positions, const i64* order, i64 outer, i64 length, i64 inner, i64 count, i64 adds) {
  EACH(i, outer * count * inner) {
    const i64 first = i / inner % count, slab = i / inner / count, position = positions[order[first]];
    if (first > 0 && positions[order[first - 1]] == position) continue;
    T& to = result[(slab * length + position) * inner + i % inner];
    T value = to;
    for (i64 j = first; j < count && positions[order[j]] == position; ++j) {
      const T update = updates[(slab * count + order[j]) * inner + i % inner];
      value = adds ? plus(value, update) : update;
    }
    to = value;
  }
}
)";

// Run once with no offsets, to count in each stretch, and again once the counts are starts.
constexpr std::string_view kNonzero = R"(
@nonzero(const T* truth, i64* starts, i64* offsets, i64 size) {
  __shared__ int counts[256];
  EACH_BLOCK(block, (size + 4095) / 4096) {
    const i64 begin = block * 4096 + threadIdx.x * 16, end = smaller(begin + 16, size);
    int own = 0;
    for (i64 at = begin; at < end; ++at) own += truth[at] != 0;
    int up_to = own;
    for (int step = 1; step < 256; step *= 2) {
      counts[threadIdx.x] = up_to;
      __syncthreads();
      if (threadIdx.x >= step) up_to += counts[threadIdx.x - step];
      __syncthreads();
    }
    if (!offsets && threadIdx.x == 255) starts[block] = up_to;
    if (!offsets) continue;
    i64* to = offsets + starts[block] + up_to - own;
    for (i64 at = begin; at < end; ++at) if (truth[at]) *to++ = at;
  }
}
)";

// A block to a matrix, and its threads across each row.
constexpr std::string_view kCholesky = R"(
@cholesky(const T* x, T* factors, u64* failed_from_end, i64 batch, i64 order) {
  EACH_BLOCK(matrix, batch) {
    T* upper = factors + matrix * order * order;
    for (i64 i = 0; i < order; ++i) {
      T* row = upper + i * order;
      for (i64 j = threadIdx.x; j < order; j += 256) {
        T sum = 0;
        for (i64 k = 0; j >= i && k < i; ++k) sum += upper[k * order + i] * upper[k * order + j];
        row[j] = j < i ? T(0) : x[(matrix * order + i) * order + j] - sum;
      }
      __syncthreads();
      const T pivot = T(sqrt(double(row[i])));
      if (!(pivot > 0) && threadIdx.x == 0) atomicMax(failed_from_end, u64(batch - matrix));
      __syncthreads();
      for (i64 j = i + threadIdx.x; j < order; j += 256) row[j] = j == i ? pivot : row[j] / pivot;
      __syncthreads();
    }
  }
}
)";

// A thread to a column.
constexpr std::string_view kSolve = R"(
@solve(const T* lowers, const T* sides, T* solutions, i64 batch, i64 order, i64 columns) {
  EACH(line, batch * columns) {
    const T* lower = lowers + line / columns * order * order;
    const i64 start = start_of(line, order, columns);
    for (i64 i = 0; i < order; ++i) {
      T sum = 0;
      for (i64 k = 0; k < i; ++k) sum += lower[i * order + k] * solutions[start + k * columns];
      solutions[start + i * columns] = (sides[start + i * columns] - sum) / lower[i * order + i];
    }
  }
}
)";

// Keys as in runtime/cpu/keys.h, in the dtype's own width.
std::string KeyFunction(DType dtype) {
  const int bits = 8 * ByteSize(dtype);
  const uint64_t sign = uint64_t{1} << (bits - 1);
  std::string body =
      fmt::format("return bits<u{}>(x) ^ Key({:#x});", bits, IsSignedInteger(dtype) ? sign : 0);
  if (dtype == Bool()) body = "return x != 0;";
  if (IsFloat(dtype)) {
    body = fmt::format(
        "const Key sign = {:#x}, word = bits<u{}>(x), magnitude = word & ~sign;\n"
        "  return magnitude > {:#x} ? sign | (sign - 1) : word & sign ? sign - magnitude : sign + "
        "magnitude;",
        sign, bits, ir::IdentityOf(ir::Op::kMin, dtype));
  }
  return fmt::format("typedef {} Key;\nHELPER Key key_of(T x) {{\n  {}\n}}\n",
                     bits == 64 ? "u64" : "u32", body);
}

std::string Body(Routine routine, DType dtype) {
  switch (routine) {
    case Routine::kSort: return KeyFunction(dtype).append(kSort);
    case Routine::kSelect: return KeyFunction(dtype).append(kSelect);
    case Routine::kScatter:
      return fmt::format("HELPER T plus(T a, T b) {{ return {}; }}\n{}",
                         IsFloat(dtype) ? "a + b" : "add(a, b)", kScatter);
    case Routine::kCholesky: return std::string(kCholesky);
    case Routine::kSolve: return std::string(kSolve);
    default: return std::string(kNonzero);
  }
}

}  // namespace

RoutineSource SourceOf(Routine routine, DType dtype) {
  RoutineSource source{
      fmt::format("\ntypedef {} T;{}{}", StoredType(dtype), kCommon, Body(routine, dtype))};
  for (size_t at = 0; (at = source.text.find('@', at)) != std::string::npos;) {
    const size_t length = source.text.find('(', at) - at;
    const std::string& name = source.kernels.emplace_back(
        runtime::RoutineKernelName(source.text.substr(at + 1, length - 1), dtype));
    source.text.replace(at, length,
                        "extern \"C\" __global__ void __launch_bounds__(256, 1) " + name);
  }
  return source;
}

}  // namespace tenfuse::codegen
