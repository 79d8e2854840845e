#pragma once

#include <tenfuse/executable.h>

#include "frontend/constants.h"
#include "frontend/lowering.h"
#include "runtime/runnable.h"

namespace tenfuse {

// What the compiler makes of a program, and the cache keeps. Plain data.
struct Generated {
  runtime::Runnable runnable;
  std::vector<ConstantsRecipe> recipes;  // For each plan that has code.
  std::vector<std::string> resources;    // What each GPU function takes of its multiprocessor.
  int kernel_count = 0;
  TENFUSE_FIELDS(runnable, recipes, resources, kernel_count)
};

struct Compiled {
  Program program;
  CompileOptions options;
  Settings settings;
  runtime::Runnable runnable;
  std::vector<std::string> resources;
  int kernel_count;

  LoweredProgram LowerAgain() const { return Lower(program.data(), settings); }
};

Generated Generate(const hlir::ProgramData& program, const Settings& settings,
                   const codegen::Progress& progress = {});
// Loads the code, and gives the plans their constants.
Executable Link(const Program& program, const Settings& settings, Generated generated,
                CompileOptions options = {});

}  // namespace tenfuse
