#pragma once

#include "kernel.h"

// Checks each of a kernel's memory accesses, and can count what they would cost a GPU.
namespace emulator {

void BeginBlock(const Kernel::Entry& kernel);
void PassBarrier();
void EndBlock();

}  // namespace emulator
