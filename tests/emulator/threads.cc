#include "threads.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/context/detail/fcontext.hpp>
#include <span>
#include <utility>
#include <vector>

#include "accesses.h"

namespace emulator {
namespace {

// The plain contexts, since a faulty thread is abandoned and not unwound.
namespace fibers = boost::context::detail;

constexpr size_t kStackBytes = (64 << 10) + 64;  // The odd line spreads the stacks over the cache.
constexpr size_t kMostThreads = 1024;

struct Thread {
  enum class State : uint8_t { kReady, kAtShuffle, kAtBarrier, kDone };
  fibers::fcontext_t context = nullptr;
  State state = State::kReady;
  unsigned mask = 0;
  int partner = 0;
  uint64_t given = 0;
  uint64_t received = 0;
};
using State = Thread::State;

struct Running {
  const Kernel* kernel = nullptr;
  void** arguments = nullptr;
  Dim3 grid;
  Dim3 block;
  unsigned block_number = 0;
  unsigned thread_number = 0;
  std::vector<Thread> threads;
  fibers::fcontext_t scheduler = nullptr;
  std::string fault;
} running;

alignas(64) char stacks[kMostThreads * kStackBytes];

Thread& Me() { return running.threads[running.thread_number]; }

void Pause(State state) {
  Me().state = state;
  running.scheduler = fibers::jump_fcontext(running.scheduler, nullptr).fctx;
}

void Start(fibers::transfer_t from) {
  running.scheduler = from.fctx;
  running.kernel->entry.run(running.arguments);
  Pause(State::kDone);
}

// A shuffle completes once every lane of its mask has come with that mask.
bool CompleteShuffles(std::span<Thread> warp) {
  bool completed = false;
  for (const Thread& first : warp) {
    if (first.state != State::kAtShuffle) continue;
    unsigned present = 0;
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      if (warp[lane].state == State::kAtShuffle && warp[lane].mask == first.mask)
        present |= 1U << lane;
    }
    if (present != first.mask) continue;
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      if ((present >> lane & 1) == 0) continue;
      warp[lane].received = warp[warp[lane].partner].given;
      warp[lane].state = State::kReady;
    }
    completed = true;
  }
  return completed;
}

// As far as it can go before any other warp moves, which is what shows a missing barrier.
void RunWarp(unsigned first, bool backwards) {
  const auto warp = std::span(running.threads)
                        .subspan(first, std::min<size_t>(kWarp, running.threads.size() - first));
  do {
    for (unsigned i = 0; i < warp.size() && running.fault.empty(); ++i) {
      running.thread_number = first + (backwards ? warp.size() - 1 - i : i);
      if (Me().state == State::kReady)
        Me().context = fibers::jump_fcontext(Me().context, nullptr).fctx;
    }
  } while (running.fault.empty() && CompleteShuffles(warp));
}

void RunBlock(bool backwards) {
  std::vector<Thread>& threads = running.threads;
  for (size_t i = 0; i < threads.size(); ++i)
    threads[i] = {fibers::make_fcontext(&stacks[(i + 1) * kStackBytes], kStackBytes, Start)};
  BeginBlock(running.kernel->entry);
  const unsigned warps = (threads.size() + kWarp - 1) / kWarp;
  while (true) {
    for (unsigned i = 0; i < warps; ++i)
      RunWarp(kWarp * (backwards ? warps - 1 - i : i), backwards);
    const auto all_are = [&](State state) {
      return std::ranges::count(threads, state, &Thread::state) == std::ssize(threads);
    };
    if (!running.fault.empty() || all_are(State::kDone)) break;
    if (!all_are(State::kAtBarrier)) {
      running.fault = "some threads wait at a barrier or shuffle that others never reach";
      break;
    }
    PassBarrier();
    for (Thread& thread : threads) thread.state = State::kReady;
  }
  EndBlock();
}

}  // namespace

std::string RunGrid(const Kernel& kernel, Dim3 grid, Dim3 block, void** arguments) {
  static bool backwards = false;
  running = {&kernel, arguments, grid, block};
  running.threads.resize(size_t{block.x} * block.y);
  // Neither order of blocks, warps or lanes may matter.
  backwards = !backwards;
  for (unsigned i = 0; i < grid.x && running.fault.empty(); ++i) {
    running.block_number = backwards ? grid.x - 1 - i : i;
    RunBlock(backwards == (i % 2 == 0));
  }
  return running.fault;
}

unsigned ThreadNumber() { return running.thread_number; }

bool IsOnStack(const void* address) {
  return reinterpret_cast<uintptr_t>(address) -
             reinterpret_cast<uintptr_t>(&stacks[running.thread_number * kStackBytes]) <
         kStackBytes;
}

void Fault(std::string what) {
  running.fault = fmt::format("{}, in thread {} of block {}", std::exchange(what, {}),
                              running.thread_number, running.block_number);
  Pause(State::kDone);
  std::abort();
}

extern "C" {

Dim3 EmulatorThreadIdx() {
  return {running.thread_number % running.block.x, running.thread_number / running.block.x};
}
Dim3 EmulatorBlockIdx() { return {running.block_number}; }
Dim3 EmulatorBlockDim() { return running.block; }
Dim3 EmulatorGridDim() { return running.grid; }

void EmulatorSyncThreads() { Pause(State::kAtBarrier); }

uint64_t EmulatorShuffleXor(unsigned mask, uint64_t value, int lanes) {
  const int lane = static_cast<int>(running.thread_number % kWarp);
  if ((mask >> lane & mask >> (lane ^ lanes) & 1) == 0)
    Fault("a shuffle's mask lacks one of its lanes");
  Me().mask = mask;
  Me().partner = lane ^ lanes;
  Me().given = value;
  Pause(State::kAtShuffle);
  return Me().received;
}

}  // extern "C"

}  // namespace emulator
