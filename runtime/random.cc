#include "runtime/random.h"

#include <pthread.h>
#include <tenfuse/tensor.h>

#include <mutex>
#include <random>

namespace tenfuse {
namespace {

struct Generator {
  static Generator& Get() {
    static Generator generator;
    return generator;
  }

  // Workers that are forked from one parent must not all draw the same numbers, unless it was
  // seeded.
  Generator() {
    pthread_atfork([] { Get().mutex.lock(); }, [] { Get().mutex.unlock(); },
                   [] {
                     if (!Get().seeded) Get().engine.seed(Entropy());
                     Get().mutex.unlock();
                   });
  }

  static uint64_t Entropy() {
    std::random_device device;
    return std::uniform_int_distribution<uint64_t>()(device);
  }

  std::mutex mutex;
  std::mt19937_64 engine{Entropy()};
  bool seeded = false;
};

}  // namespace

void Seed(uint64_t seed) {
  Generator& generator = Generator::Get();
  const std::scoped_lock lock(generator.mutex);
  generator.engine.seed(seed);
  generator.seeded = true;
}

int64_t runtime::DrawBits(int count) {
  Generator& generator = Generator::Get();
  const std::scoped_lock lock(generator.mutex);
  return static_cast<int64_t>(generator.engine() >> (64 - count));
}

}  // namespace tenfuse
