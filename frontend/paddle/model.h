#pragma once

#include <set>
#include <variant>

#include "frontend/importing/value.h"

// A Paddle program as plain data, which both formats are read into. A name is a variable that may
// be written many times, also from a nested block.
namespace tenfuse::paddle {

using namespace importing;

// Of blocks.
inline constexpr int kMaxDepth = 64;

enum class Format : uint8_t { kJson, kPdmodel };

// A number is a list of one, and a bool or an integer of any width an int64.
// Empty for the kinds that no supported operator takes.
using Attribute = std::variant<std::monostate, Integers, Reals, std::string>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Slot {
  std::string name;  // Empty in JSON, which goes by position.
  Names variables;
};

struct Block;

struct Operation {
  std::string type;
  std::vector<Slot> inputs;
  Names outputs;  // The main results come first.
  Attributes attributes;
  std::vector<Block> blocks;
};

struct Block {
  std::set<std::string> locals;
  std::vector<Operation> operations;
};

// An input, output or parameter.
struct Declaration {
  std::string name;
  std::string variable;
  DType dtype = DType::kFloat32;
  Integers shape;  // -1 for None.
};

struct Model {
  Format format;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Declaration> parameters;
  Block body;
  // Declared with shape [1], which stood for 0-D too before Paddle 2.5.
  std::set<std::string> vectors_of_one;
};

// `subject` names the contents in errors.
Model ReadJson(std::string_view contents, std::string_view subject);
Model ReadPdmodel(std::string_view contents, std::string_view subject);

// Of one of Paddle's numbers for element types. Throws for those that we lack.
DType ToDType(int64_t type);
// The dtype and shape in a TensorDesc message, which parameter files have too.
Declaration ReadTensorType(std::string_view message);

}  // namespace tenfuse::paddle
