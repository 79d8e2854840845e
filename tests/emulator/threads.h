#pragma once

#include <string>

#include "kernel.h"

// Runs a grid with one fiber for each thread of a block.
namespace emulator {

inline constexpr unsigned kWarp = 32;

struct Dim3 {
  unsigned x;
  unsigned y;
  unsigned z;
};

// Returns the first fault, or nothing.
std::string RunGrid(const Kernel& kernel, Dim3 grid, Dim3 block, void** arguments);

// For the running thread.
unsigned ThreadNumber();
bool IsOnStack(const void* address);
[[noreturn]] void Fault(std::string what);

}  // namespace emulator
