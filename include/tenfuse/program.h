#pragma once

#include <tenfuse/tensor.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tenfuse {

namespace hlir {
struct ProgramData;
}

// A finished graph: the builder's operators by name, with their attributes. It never changes.
class Program {
 public:
  explicit Program(std::shared_ptr<const hlir::ProgramData> data) : data_(std::move(data)) {}

  const std::string& name() const;
  std::vector<std::string> InputNames() const;
  // All inputs in order, from the first few and the rest by name.
  std::vector<Tensor> OrderInputs(std::vector<Tensor> first,
                                  const std::map<std::string, Tensor>& named) const;
  std::string ToString() const;
  const hlir::ProgramData& data() const { return *data_; }

 private:
  std::shared_ptr<const hlir::ProgramData> data_;
};

// Runs the program with no compiler, slowly. It is the reference for compiled results.
std::vector<Tensor> Interpret(const Program& program, const std::vector<Tensor>& inputs);

}  // namespace tenfuse
