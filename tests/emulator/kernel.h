#pragma once

#include <string>

namespace emulator {

// One kernel of a CUDA source, compiled for the host with each memory access reported to us.
struct Kernel {
  struct Entry {
    void (*run)(void** arguments);
    const size_t* argument_sizes;  // A zero ends them.
    char* shared_begin;
    char* shared_end;
  };

  static const Kernel& Get(const std::string& source, const std::string& name);

  Entry entry;
  unsigned most_threads;
};

}  // namespace emulator
