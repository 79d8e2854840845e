#pragma once

#include <tenfuse/size.h>
#include <tenfuse/tensor.h>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tenfuse {

namespace hlir {
struct ProgramData;
}

struct InputType {
  std::string name;
  DType dtype;
  Shape shape;  // A size that is not constant is a name that holds its text.
};

// A finished graph: the builder's operators by name, with their attributes. It never changes.
class Program {
 public:
  explicit Program(std::shared_ptr<const hlir::ProgramData> data) : data_(std::move(data)) {}

  const std::string& name() const;
  std::vector<InputType> Inputs() const;
  std::vector<std::string> InputNames() const;
  // Those of an imported model. A builder's outputs have none.
  const std::vector<std::string>& OutputNames() const { return output_names_; }
  Program WithOutputNames(std::vector<std::string> names) const {
    Program named = *this;
    named.output_names_ = std::move(names);
    return named;
  }
  // The same graph, with a number or another name in place of some of its inputs' symbols.
  Program WithSizes(const std::map<std::string, Size>& sizes) const;
  // All inputs in order, from the first few and the rest by name.
  std::vector<Tensor> OrderInputs(std::vector<Tensor> first,
                                  const std::map<std::string, Tensor>& named) const;
  std::string ToString() const;
  // Every later release can load it. The path holds its old contents until the new ones are whole.
  void Save(const std::filesystem::path& path) const;
  // The same bytes, a piece at a time.
  void SaveTo(const std::function<void(std::string_view)>& write) const;
  const hlir::ProgramData& data() const { return *data_; }

 private:
  std::shared_ptr<const hlir::ProgramData> data_;
  std::vector<std::string> output_names_;
};

// Throws if the file is damaged, or was saved in a newer format.
Program Load(const std::filesystem::path& path);
Program Load(std::span<const std::byte> bytes);

// Runs the program with no compiler, slowly. It is the reference for compiled results.
std::vector<Tensor> Interpret(const Program& program, const std::vector<Tensor>& inputs);

}  // namespace tenfuse
