#pragma once

#include <tenfuse/size.h>
#include <tenfuse/tensor.h>

#include <map>
#include <variant>

#include "frontend/importing/value.h"

// An ONNX file as plain data.
namespace tenfuse::onnx {

using namespace importing;

// Of subgraphs and calls of functions.
inline constexpr int kMaxDepth = 64;

struct StoredTensor {
  std::string name;
  int64_t type = 0;
  Integers shape;
  std::string_view raw;  // In the file.
  std::string decoded;   // In its place, from a list of numbers.
  bool is_external = false;
  std::map<std::string, std::string> external;  // Its location, offset and length.
};

struct Graph;
// In a function's body, the attribute of this name that the caller gave.
struct Reference {
  std::string name;
};
// Empty for the kinds that no supported operator takes.
using Attribute =
    std::variant<std::monostate, int64_t, double, std::string, Integers, Reals, Names,
                 std::shared_ptr<const StoredTensor>, std::shared_ptr<const Graph>, Reference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct StoredNode {
  std::string op;    // After its domain, unless that is ONNX's own.
  std::string name;  // Or that of its first output.
  Names inputs;      // One that is left out is empty.
  Names outputs;
  Attributes attributes;
};

struct Declaration {
  std::string name;
  int64_t type = 0;  // Of the elements. 0 if it is not a tensor.
  std::optional<Shape> shape;
};

struct Graph {
  std::string name;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<StoredTensor> initializers;
  std::vector<StoredNode> nodes;
};

struct Function {
  Graph body;
  Attributes defaults;
  int64_t opset = 0;  // 0 if it is the model's.
};

struct Model {
  Graph graph;
  int64_t opset = 0;                          // 0 if it uses none of ONNX's own operators.
  std::map<std::string, Function> functions;  // By the `op` of the nodes that call them.
};

// The contents must outlive the model. `subject` names them in errors.
Model ReadModel(std::string_view contents, std::string_view subject);

// Of one of ONNX's numbers for element types. Throws for those that we lack.
DType ToDType(int64_t type);

}  // namespace tenfuse::onnx
