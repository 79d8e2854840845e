#include "runtime/memory.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "support/check.h"

namespace tenfuse::runtime {
namespace {

constexpr size_t kMaxCachedBlocks = 128;
constexpr int64_t kHugePage = int64_t{2} << 20;

class BlockCache {
 public:
  // Never destroyed: results may be released during exit.
  static BlockCache& Instance() {
    static auto* const cache = new BlockCache;
    return *cache;
  }

  char* Take(int64_t capacity) {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find(blocks_.rbegin(), blocks_.rend(), capacity, &Block::capacity);
    if (found == blocks_.rend()) return nullptr;
    char* data = found->data;
    blocks_.erase(std::next(found).base());
    bytes_ -= capacity;
    return data;
  }

  void Put(char* data, int64_t capacity) {
    if (capacity > kMaxCachedBytes) return std::free(data);
    const std::scoped_lock lock(mutex_);
    blocks_.push_back({data, capacity});
    bytes_ += capacity;
    while (bytes_ > kMaxCachedBytes || blocks_.size() > kMaxCachedBlocks) {
      bytes_ -= blocks_.front().capacity;
      std::free(blocks_.front().data);
      blocks_.erase(blocks_.begin());
    }
  }

 private:
  struct Block {
    char* data;
    int64_t capacity;
  };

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

void Release::operator()(char* data) const { BlockCache::Instance().Put(data, capacity); }

Allocation Allocate(int64_t bytes) {
  if (bytes > 8 * kMaxSize) Fail("cannot allocate {} bytes", bytes);
  // Eight sizes for each power of two, so that nearby shapes reuse each other's blocks.
  const int64_t alignment = bytes >= 2 * kHugePage ? kHugePage : kAlignment;
  const int64_t step =
      std::max(static_cast<int64_t>(std::bit_floor(uint64_t(bytes)) / 8), alignment);
  const int64_t capacity = (std::max<int64_t>(bytes, 1) + step - 1) & -step;
  char* data = BlockCache::Instance().Take(capacity);
  if (data == nullptr) {
    data = static_cast<char*>(std::aligned_alloc(alignment, capacity));
    if (data == nullptr) Fail("cannot allocate {} bytes", bytes);
    if (alignment == kHugePage) madvise(data, bytes & -kHugePage, MADV_HUGEPAGE);
  }
  return {data, {capacity}};
}

}  // namespace tenfuse::runtime
