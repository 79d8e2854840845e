#pragma once

#include <gmock/gmock.h>
#include <tenfuse/tenfuse.h>

#include <map>

namespace tenfuse::testing {

using SymbolValues = std::map<std::string, int64_t>;

// Standard normal for floats; 0 to 3 for the rest.
Tensor RandomTensor(DType dtype, const Tensor::Dims& shape, unsigned seed = 0);
std::vector<Tensor> RandomInputs(const Program& program, const SymbolValues& symbols = {});

// Integers must be equal, and floats within t * (|expected| + rms(expected)).
::testing::AssertionResult AllClose(const std::vector<Tensor>& actual,
                                    const std::vector<Tensor>& expected);

// Compiles once for each instruction set and for the CUDA emulator, asserts the kernel count, and
// compares with the interpreter at each set of sizes. On the CPU every buffer lies against an
// unmapped page, once at each end.
void ExpectMatchesInterpreter(const Program& program, int kernel_count,
                              const std::vector<SymbolValues>& sizes = {{}});

// A matcher for a function that throws an Error whose message holds the text.
inline auto Refuses(const std::string& text) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text));
}

}  // namespace tenfuse::testing
