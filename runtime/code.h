#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "support/fields.h"

// Compiled functions, as plain data.
namespace tenfuse::runtime {

// The x86-64 levels 2, 3 and 4.
enum class CpuLevel : uint8_t { kBaseline = 1, kSse42, kAvx2, kAvx512 };

struct CpuCode {
  CpuLevel level = CpuLevel::kBaseline;
  std::vector<std::string> objects;    // Relocatable ELF files.
  std::vector<std::string> functions;  // The symbol of each.
  TENFUSE_FIELDS(level, objects, functions)
};

// Nothing reaches the driver until a plan first runs.
struct CudaCode {
  struct Kernel {
    size_t cubin;
    std::string name;
    TENFUSE_FIELDS(cubin, name)
  };

  int architecture = 0;
  std::vector<std::shared_ptr<const std::string>> cubins;
  std::vector<Kernel> kernels;  // For each of the plan's functions.
  std::shared_ptr<const std::string> strided_copy;
  bool has_checks = false;
  TENFUSE_FIELDS(architecture, cubins, kernels, strided_copy, has_checks)
};

using Code = std::variant<std::monostate, CpuCode, CudaCode>;

}  // namespace tenfuse::runtime
