#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tenfuse {

// Where the time of one call went.
struct Profile {
  // Its totals, over all the times that it ran.
  struct Kernel {
    int number;  // As in Executable::Explain.
    std::string operators;
    int64_t runs = 0;
    double seconds = 0;
    double bytes = 0;  // Each element that it reads or writes counts once.
    double flops = 0;  // A multiply-add counts 2, and any other operation on floats 1.
  };
  struct Span {
    int kernel;
    double start;
    double seconds;
  };

  double seconds = 0;
  std::vector<Kernel> kernels;
  std::vector<Span> spans;

  // A table, with the slowest kernel first.
  std::string ToString() const;
  // As JSON that ui.perfetto.dev opens.
  void SaveTrace(const std::filesystem::path& path) const;
};

}  // namespace tenfuse
