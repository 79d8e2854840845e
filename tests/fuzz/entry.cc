// libFuzzer's entry point. TENFUSE_READER names the reader.
#include <cstdint>
#include <cstdlib>

#include "readers.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const reader = std::getenv("TENFUSE_READER");
  tenfuse::testing::Read(reader ? reader : "", {reinterpret_cast<const char*>(data), size});
  return 0;
}
