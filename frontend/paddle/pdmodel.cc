// The protobuf format. Each reader begins with the numbers that Paddle gives to its fields.
#include "frontend/importing/message.h"
#include "frontend/paddle/model.h"
#include "support/check.h"

namespace tenfuse::paddle {
namespace {

struct StoredVariable {
  enum : uint8_t { kDense = 7, kSparseRows = 8, kArray = 13 };

  int64_t kind;
  std::string_view tensor_type;
  bool is_persistent;
};
using StoredVariables = std::map<std::string, StoredVariable>;

StoredVariables ReadVariables(const Message& block) {
  enum : uint8_t { kVariables = 3 };
  enum : uint8_t { kName = 1, kType, kIsPersistent };
  enum : uint8_t { kKind = 1, kDense = 3, kArray, kTensor = 1 };
  StoredVariables variables;
  for (const Message& variable : block.All<Message>(kVariables)) {
    const Message type = variable.Part(kType);
    variables[variable.Text(kName)] = {type.Integer(kKind),
                                       type.Part(type.Has(kArray) ? kArray : kDense).Bytes(kTensor),
                                       variable.Integer(kIsPersistent) != 0};
  }
  return variables;
}

Integers ReadShape(std::string_view tensor_type) {
  enum : uint8_t { kShape = 2 };
  return Message(tensor_type).Numbers<int64_t>(kShape);
}

Declaration Declare(const StoredVariables& variables, const std::string& name) try {
  const auto found = variables.find(name);
  if (found == variables.end() || found->second.kind != StoredVariable::kDense)
    Fail("it is not declared as a dense tensor");
  Declaration declared = ReadTensorType(found->second.tensor_type);
  declared.name = declared.variable = name;
  return declared;
} catch (const Error& error) {
  Fail("'{}': {}", name, error.what());
}

Attribute ReadScalars(const std::vector<Message>& scalars) {
  enum : uint8_t { kBool = 2, kInteger, kReal };
  Integers integers;
  Reals reals;
  for (const Message& scalar : scalars) {
    for (const int64_t integer : scalar.Numbers<int64_t>(scalar.Has(kBool) ? kBool : kInteger))
      integers.push_back(integer);
    for (const double real : scalar.Numbers<double>(kReal)) reals.push_back(real);
  }
  if (integers.size() == scalars.size()) return integers;
  return reals.size() == scalars.size() ? reals : Attribute();
}

Attribute ReadAttribute(const Message& message) {
  enum : uint8_t { kInt32 = 3, kFloat, kText, kInt32s, kFloats, kTexts, kBool = 10, kBools };
  enum : uint8_t { kInt64 = 13, kInt64s = 15, kDoubles, kDouble = 19, kScalar, kScalars };
  for (const int field : {+kInt32, +kInt32s, +kBool, +kBools, +kInt64, +kInt64s}) {
    if (message.Has(field)) return message.Numbers<int64_t>(field);
  }
  for (const int field : {kFloat, kFloats}) {
    const std::vector<float> floats = message.Numbers<float>(field);
    if (!floats.empty()) return Reals(floats.begin(), floats.end());
  }
  for (const int field : {kDouble, kDoubles}) {
    if (message.Has(field)) return message.Numbers<double>(field);
  }
  if (message.Has(kText)) return message.Text(kText);
  if (message.Has(kTexts)) return {};
  return ReadScalars(message.All<Message>(message.Has(kScalar) ? kScalar : kScalars));
}

std::vector<Slot> ReadSlots(const std::vector<Message>& messages) {
  enum : uint8_t { kName = 1, kVariables };
  std::vector<Slot> slots;
  slots.reserve(messages.size());
  for (const Message& slot : messages)
    slots.push_back({slot.Text(kName), slot.All<std::string>(kVariables)});
  return slots;
}

// The file has them in alphabetical order.
Names InOrderOfResults(std::vector<Slot> slots) {
  static const Names order = {"Out",     "Output",  "Y",        "out",         "y",
                              "Indices", "indices", "OutIndex", "OutputLength"};
  std::ranges::stable_sort(slots, {},
                           [](const Slot& slot) { return std::ranges::find(order, slot.name); });
  Names outputs;
  for (const Slot& slot : slots) outputs.append_range(slot.variables);
  return outputs;
}

class Reader {
 public:
  explicit Reader(std::vector<Message> blocks) : blocks_(std::move(blocks)) {}

  Block ReadBlock(int64_t number, int depth) {
    enum : uint8_t { kOperations = 4 };
    if (depth > kMaxDepth) Fail("blocks nest over {} deep", kMaxDepth);
    if (number < 0 || number >= std::ssize(blocks_) || !seen_.insert(number).second)
      throw protozero::exception();
    Block block;
    for (const auto& [name, variable] : ReadVariables(blocks_[number])) {
      block.locals.insert(name);
      // An array is there, and empty, from where it is declared.
      if (variable.kind != StoredVariable::kArray) continue;
      const std::string dtype(Name(ReadTensorType(variable.tensor_type).dtype));
      block.operations.push_back({"create_array", {}, {name}, {{"dtype", dtype}}});
    }
    for (const Message& operation : blocks_[number].All<Message>(kOperations))
      block.operations.push_back(ReadOperation(operation, depth));
    return block;
  }

 private:
  Operation ReadOperation(const Message& message, int depth) {
    enum : uint8_t { kInputs = 1, kOutputs, kType, kAttributes };
    enum : uint8_t { kName = 1, kBlock = 12, kVariable = 17, kVariables };
    Operation operation{message.Text(kType), ReadSlots(message.All<Message>(kInputs)),
                        InOrderOfResults(ReadSlots(message.All<Message>(kOutputs)))};
    for (const Message& attribute : message.All<Message>(kAttributes)) {
      const std::string name = attribute.Text(kName);
      const Names variables =
          attribute.All<std::string>(attribute.Has(kVariable) ? kVariable : kVariables);
      if (attribute.Has(kBlock)) {
        operation.blocks.push_back(ReadBlock(attribute.Integer(kBlock), depth + 1));
      } else if (!variables.empty()) {
        operation.inputs.push_back({name, variables});
      } else {
        operation.attributes[name] = ReadAttribute(attribute);
      }
    }
    if (operation.type == "write_to_array")
      operation.inputs.push_back({"Array", operation.outputs});
    // These list what the block may touch, which its own operations say exactly.
    if (!operation.blocks.empty()) operation.outputs.clear();
    return operation;
  }

  std::vector<Message> blocks_;
  std::set<int64_t> seen_;
};

// Takes out the operations that feed inputs, or fetch outputs, and gives their variables in order.
Names TakeColumns(Block& body, const std::string& type) {
  std::map<Attribute, std::string> columns;
  for (Operation& operation : body.operations) {
    if (operation.type != type) continue;
    if (operation.inputs.size() != 1) throw protozero::exception();
    const Names& names = type == "feed" ? operation.outputs : operation.inputs[0].variables;
    if (names.size() != 1 || !columns.emplace(operation.attributes["col"], names[0]).second)
      throw protozero::exception();
  }
  std::erase_if(body.operations, [&](const Operation& each) { return each.type == type; });
  Names variables;
  for (const auto& [column, name] : columns) variables.push_back(name);
  return variables;
}

}  // namespace

DType ToDType(int64_t type) {
  using enum DType;
  static const std::map<int64_t, DType> dtypes = {
      {0, kBool},    {1, kInt16},   {2, kInt32},  {3, kInt64}, {4, kFloat16},
      {5, kFloat32}, {6, kFloat64}, {20, kUInt8}, {21, kInt8}, {22, kBFloat16}};
  if (dtypes.contains(type)) return dtypes.at(type);
  Fail("element type {}{} is not supported", type,
       type == 23 || type == 24 ? " (complex numbers)" : "");
}

Declaration ReadTensorType(std::string_view message) {
  enum : uint8_t { kType = 1 };
  return {.dtype = ToDType(Message(message).Integer(kType)), .shape = ReadShape(message)};
}

Model ReadPdmodel(std::string_view contents, std::string_view subject) try {
  enum : uint8_t { kBlocks = 1 };
  const std::vector<Message> blocks = Message(contents).All<Message>(kBlocks);
  Model model{.format = Format::kPdmodel, .body = Reader(blocks).ReadBlock(0, 0)};
  const StoredVariables variables = ReadVariables(blocks[0]);
  for (const std::string& name : TakeColumns(model.body, "feed"))
    model.inputs.push_back(Declare(variables, name));
  for (const std::string& name : TakeColumns(model.body, "fetch"))
    model.outputs.push_back({name, name});
  for (const auto& [name, variable] : variables) {
    const bool is_tensor =
        variable.kind == StoredVariable::kDense || variable.kind == StoredVariable::kSparseRows;
    if (variable.is_persistent && is_tensor) model.parameters.push_back(Declare(variables, name));
  }
  for (const Message& block : blocks) {
    for (const auto& [name, variable] : ReadVariables(block)) {
      if (ReadShape(variable.tensor_type) == Integers{1}) model.vectors_of_one.insert(name);
    }
  }
  return model;
} catch (const protozero::exception&) {
  constexpr char kBlockTag = 0x0a;  // Every writer begins with it.
  Fail("{} is {}", subject,
       contents[0] == kBlockTag ? "truncated or damaged" : "not a Paddle program");
}

}  // namespace tenfuse::paddle
