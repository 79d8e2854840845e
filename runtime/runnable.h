#pragma once

#include <filesystem>

#include "runtime/flow.h"

namespace tenfuse::runtime {

// A whole compiled program.
using Runnable = std::variant<Plan, Flow>;

// Those that have code, in order.
std::vector<Plan*> PlansOf(Runnable& runnable);

// Gives its plans their backends, and a flow its machine.
void LoadCode(Runnable& runnable, int threads);

// All that an application needs to run it with no compiler.
struct Exported {
  Runnable runnable;
  std::vector<std::string> output_names;
  TENFUSE_FIELDS(runnable, output_names)

  void Write(const std::filesystem::path& path) const;
  // Its code is not yet loaded.
  static Exported Read(const std::filesystem::path& path);
};

}  // namespace tenfuse::runtime
