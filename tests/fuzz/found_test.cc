#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "readers.h"

namespace tenfuse::testing {
namespace {

// Each once met a fault. Its extension names its reader.
TEST(Fuzzing, WhatItFoundIsReadOrRefused) {
  int count = 0;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(FOUND_FOLDER)) {
    std::ifstream file(path, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    EXPECT_NO_THROW(Read(path.extension().string().substr(1), bytes)) << path;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace tenfuse::testing
