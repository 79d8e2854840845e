#pragma once

#include <tenfuse/error.h>
#include <tenfuse/program.h>
#include <tenfuse/size.h>

#include <cstddef>
#include <filesystem>

namespace tenfuse {

// Both maps are keyed by the names of the model's inputs.
struct OnnxOptions {
  // In place of the shapes that the model declares.
  std::map<std::string, Shape> shapes;
  // These inputs become constants, and the program does not take them.
  std::map<std::string, Tensor> constants;
};

// A shape, axis or count depends on the values of an input. Giving it as a constant may help.
class ConstantNeeded : public Error {
 public:
  ConstantNeeded(const std::string& message, std::string input)
      : Error(message), input_(std::move(input)) {}
  const std::string& input() const { return input_; }

 private:
  std::string input_;
};

// The program of an ONNX model. docs/onnx.md lists what is refused.
Program FromOnnx(const std::filesystem::path& path, const OnnxOptions& options = {});
// The same from the contents of a file, which cannot refer to external data.
Program FromOnnx(std::span<const std::byte> bytes, const OnnxOptions& options = {});

}  // namespace tenfuse
