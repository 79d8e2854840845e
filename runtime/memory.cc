#include "runtime/memory.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "runtime/guard_pages.h"
#include "support/check.h"

namespace tenfuse::runtime {
namespace {

constexpr size_t kMaxCachedBlocks = 1024;
constexpr int64_t kHugePage = int64_t{2} << 20;

// Large blocks are mapped, since malloc would keep their pages after they are freed.
constexpr int64_t kLeastMapped = 128 << 10;

struct Block {
  char* data = nullptr;
  int64_t capacity = 0;
};

void Free(Block block) {
  if (block.capacity < kLeastMapped) return std::free(block.data);
  munmap(block.data, block.capacity);
}

// Null if there is no memory. Only the pages that will be full may be huge.
char* Map(int64_t capacity, int64_t bytes) {
  const int64_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapped =
      mmap(nullptr, capacity + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  char* start = static_cast<char*>(mapped);
  if (slack == 0) return start;
  const int64_t before = -reinterpret_cast<intptr_t>(start) & (kHugePage - 1);
  if (before > 0) munmap(start, before);
  munmap(start + before + capacity, slack - before);
  madvise(start + before, bytes & -kHugePage, MADV_HUGEPAGE);
  return start + before;
}

char* OrFail(char* data, int64_t bytes) {
  if (data == nullptr) Fail("cannot allocate {} bytes", bytes);
  return data;
}

class BlockCache {
 public:
  static BlockCache& Instance() {
    static BlockCache cache;
    return cache;
  }

  // The smallest block that is large enough, and at most twice that. Failing that it frees one
  // that is a little too small, so that a tensor which keeps growing leaves no trail of them.
  Block Take(int64_t capacity) {
    const std::scoped_lock lock(mutex_);
    auto fitting = blocks_.end();
    auto outgrown = blocks_.end();
    for (auto each = blocks_.end(); each != blocks_.begin();) {
      --each;
      if (each->capacity == capacity) return Remove(each);
      if (each->capacity < capacity && 2 * each->capacity > capacity) outgrown = each;
      if (each->capacity > capacity &&
          each->capacity <= (fitting == blocks_.end() ? 2 * capacity : fitting->capacity - 1))
        fitting = each;
    }
    if (fitting != blocks_.end()) return Remove(fitting);
    if (outgrown != blocks_.end()) Free(Remove(outgrown));
    return {};
  }

  void Put(Block block) {
    if (block.capacity > kMaxCachedBytes) return Free(block);
    const std::scoped_lock lock(mutex_);
    blocks_.push_back(block);
    bytes_ += block.capacity;
    while (bytes_ > kMaxCachedBytes || blocks_.size() > kMaxCachedBlocks)
      Free(Remove(blocks_.begin()));
  }

  void Clear() {
    const std::scoped_lock lock(mutex_);
    while (!blocks_.empty()) Free(Remove(blocks_.end() - 1));
  }

 private:
  Block Remove(std::vector<Block>::iterator place) {
    const Block block = *place;
    blocks_.erase(place);
    bytes_ -= block.capacity;
    return block;
  }

  BlockCache() {
    blocks_.reserve(kMaxCachedBlocks + 1);
    const auto unlock = [] { Instance().mutex_.unlock(); };
    pthread_atfork([] { Instance().mutex_.lock(); }, unlock, unlock);
  }

  std::mutex mutex_;
  std::vector<Block> blocks_;  // The oldest first.
  int64_t bytes_ = 0;
};

}  // namespace

void Release::operator()(char* data) const {
  if (GuardsPages()) return UnmapGuarded(data, capacity);
  recycles ? BlockCache::Instance().Put({data, capacity}) : Free({data, capacity});
}

Allocation Allocate(int64_t bytes, bool recycles) {
  if (bytes > 8 * kMaxSize) Fail("cannot allocate {} bytes", bytes);
  if (GuardsPages()) {
    const int64_t aligned = (bytes + kAlignment - 1) & -kAlignment;
    return {OrFail(MapGuarded(aligned), bytes), {aligned}};
  }
  // Eight sizes for each power of two, so that nearby shapes reuse each other's blocks.
  const int64_t step =
      std::max(static_cast<int64_t>(std::bit_floor(uint64_t(bytes)) / 8), kAlignment);
  const int64_t capacity = (std::max<int64_t>(bytes, 1) + step - 1) & -step;
  const Block kept = recycles ? BlockCache::Instance().Take(capacity) : Block();
  if (kept.data) return {kept.data, {kept.capacity}};
  const auto fresh = [&] {
    return capacity < kLeastMapped ? static_cast<char*>(std::aligned_alloc(kAlignment, capacity))
                                   : Map(capacity, bytes);
  };
  if (char* data = fresh()) return {data, {capacity, recycles}};
  BlockCache::Instance().Clear();
  return {OrFail(fresh(), bytes), {capacity, recycles}};
}

Tensor NewConstant(DType dtype, const Tensor::Dims& shape) {
  const int64_t bytes = Tensor::View(dtype, static_cast<void*>(nullptr), shape).bytes();
  const std::shared_ptr<char> block = Allocate(bytes, false);
  return Tensor::View(dtype, static_cast<void*>(block.get()), shape).OwnedBy(block);
}

}  // namespace tenfuse::runtime
