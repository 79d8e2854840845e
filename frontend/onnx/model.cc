// Each reader begins with the numbers that ONNX gives to the fields that it reads.
#include "frontend/onnx/model.h"

#include "frontend/importing/message.h"
#include "runtime/storage/files.h"
#include "support/check.h"

namespace tenfuse::onnx {
namespace {

std::optional<DType> FindDType(int64_t type) {
  using enum DType;
  static const std::map<int64_t, DType> dtypes = {
      {1, kFloat32}, {2, kUInt8},   {3, kInt8},     {4, kUInt16},   {5, kInt16},
      {6, kInt32},   {7, kInt64},   {9, kBool},     {10, kFloat16}, {11, kFloat64},
      {12, kUInt32}, {13, kUInt64}, {16, kBFloat16}};
  const auto found = dtypes.find(type);
  return found == dtypes.end() ? std::nullopt : std::optional(found->second);
}

bool IsOwnDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string Qualified(const std::string& domain, const std::string& op,
                      const std::string& overload) {
  return (IsOwnDomain(domain) ? "" : domain + ".") + op + (overload.empty() ? "" : ":" + overload);
}

int64_t ReadOpset(const std::vector<Message>& opsets) {
  enum : uint8_t { kDomain = 1, kVersion = 2 };
  for (const Message& opset : opsets) {
    if (IsOwnDomain(opset.Text(kDomain))) return opset.Integer(kVersion);
  }
  return 0;
}

StoredTensor ReadTensor(const Message& message) {
  enum : uint8_t {
    kShape = 1,
    kType = 2,
    kFloats = 4,
    kInt32s = 5,
    kInt64s = 7,
    kName = 8,
    kRaw = 9
  };
  enum : uint8_t { kDoubles = 10, kUInt64s = 11, kExternal = 13, kIsExternal = 14 };
  enum : uint8_t { kKey = 1, kValue = 2 };
  StoredTensor tensor{message.Text(kName), message.Integer(kType), message.Numbers<int64_t>(kShape),
                      message.Bytes(kRaw)};
  tensor.is_external = message.Integer(kIsExternal) == 1;
  for (const Message& entry : message.All<Message>(kExternal))
    tensor.external[entry.Text(kKey)] = entry.Text(kValue);
  // Packed floats are their own raw bytes.
  if (const auto packed = message.All(kFloats); packed.size() == 1) {
    tensor.raw = packed[0];
    return tensor;
  }
  // Narrow elements are the low bytes of wider ones.
  const size_t width = ByteSize(FindDType(tensor.type).value_or(Bool()));
  const auto append = [&](const auto& numbers) {
    for (const auto& number : numbers)
      tensor.decoded.append(reinterpret_cast<const char*>(&number),
                            std::min(width, sizeof(number)));
  };
  append(message.Numbers<float>(kFloats));
  append(message.Numbers<double>(kDoubles));
  for (const uint32_t field : {kInt32s, kInt64s}) append(message.Numbers<int64_t>(field));
  append(message.Numbers<int64_t>(kUInt64s));
  return tensor;
}

Graph ReadGraph(const Message& message, int depth);

Attribute ReadAttribute(const Message& message, int depth) {
  enum : uint8_t { kReal = 2, kInteger, kText, kTensor, kGraph, kReals, kIntegers, kTexts };
  enum : uint8_t { kKind = 20, kReference = 21 };
  if (!message.Bytes(kReference).empty()) return Reference{message.Text(kReference)};
  // A kind's number is one below that of the field that holds its value.
  switch (static_cast<uint64_t>(message.Integer(kKind)) + 1) {
    case kReal: return message.Real(kReal);
    case kInteger: return message.Integer(kInteger);
    case kText: return message.Text(kText);
    case kTensor: return std::make_shared<const StoredTensor>(ReadTensor(message.Part(kTensor)));
    case kGraph: return std::make_shared<const Graph>(ReadGraph(message.Part(kGraph), depth + 1));
    case kIntegers: return message.Numbers<int64_t>(kIntegers);
    case kTexts: return message.All<std::string>(kTexts);
    case kReals: {
      const std::vector<float> floats = message.Numbers<float>(kReals);
      return Reals(floats.begin(), floats.end());
    }
    default: return {};
  }
}

Attributes ReadAttributes(const std::vector<Message>& messages, int depth) {
  constexpr uint32_t kName = 1;
  Attributes attributes;
  for (const Message& message : messages)
    attributes[message.Text(kName)] = ReadAttribute(message, depth);
  return attributes;
}

std::vector<StoredNode> ReadNodes(const std::vector<Message>& messages, int depth) {
  enum : uint8_t { kInputs = 1, kOutputs, kName, kOp, kAttributes, kDomain = 7, kOverload };
  std::vector<StoredNode> nodes;
  for (const Message& message : messages) {
    StoredNode node{Qualified(message.Text(kDomain), message.Text(kOp), message.Text(kOverload)),
                    message.Text(kName), message.All<std::string>(kInputs),
                    message.All<std::string>(kOutputs),
                    ReadAttributes(message.All<Message>(kAttributes), depth)};
    if (node.op.empty()) throw protozero::exception();
    if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0];
    nodes.push_back(std::move(node));
  }
  return nodes;
}

Size ReadSize(const Message& message) {
  enum : uint8_t { kValue = 1, kName = 2 };
  const std::string name = message.Text(kName);
  // Exporters have several spellings for a size that is tied to no other.
  if (!name.empty() && name != "None" && name != "-1" && name[0] != '?') return name;
  return message.Has(kValue) ? std::max<int64_t>(message.Integer(kValue), -1) : -1;
}

Declaration ReadDeclaration(const Message& message) {
  enum : uint8_t { kName = 1, kType = 2, kTensorOfType = 1, kElement = 1, kShape = 2, kSizes = 1 };
  const Message type = message.Part(kType).Part(kTensorOfType);
  if (!type.Has(kShape)) return {message.Text(kName), type.Integer(kElement)};
  Shape shape;
  for (const Message& size : type.Part(kShape).All<Message>(kSizes))
    shape.push_back(ReadSize(size));
  return {message.Text(kName), type.Integer(kElement), shape};
}

Graph ReadGraph(const Message& message, int depth) {
  enum : uint8_t { kNodes = 1, kName, kInitializers = 5, kInputs = 11, kOutputs, kSparse = 15 };
  if (depth > kMaxDepth) Fail("subgraphs nest over {} deep", kMaxDepth);
  if (message.Has(kSparse)) Fail("sparse initializers are not supported");
  Graph graph{.name = message.Text(kName), .nodes = ReadNodes(message.All<Message>(kNodes), depth)};
  for (const Message& each : message.All<Message>(kInputs))
    graph.inputs.push_back(ReadDeclaration(each));
  for (const Message& each : message.All<Message>(kOutputs))
    graph.outputs.push_back(ReadDeclaration(each));
  for (const Message& each : message.All<Message>(kInitializers))
    graph.initializers.push_back(ReadTensor(each));
  return graph;
}

void AddFunction(const Message& message, Model& model) {
  enum : uint8_t {
    kName = 1,
    kInputs = 4,
    kOutputs,
    kNodes = 7,
    kOpsets = 9,
    kDomain,
    kDefaults,
    kOverload = 13
  };
  Function& function = model.functions[Qualified(message.Text(kDomain), message.Text(kName),
                                                 message.Text(kOverload))];
  function = {{.nodes = ReadNodes(message.All<Message>(kNodes), 0)},
              ReadAttributes(message.All<Message>(kDefaults), 0),
              ReadOpset(message.All<Message>(kOpsets))};
  for (std::string& name : message.All<std::string>(kInputs))
    function.body.inputs.push_back({std::move(name)});
  for (std::string& name : message.All<std::string>(kOutputs))
    function.body.outputs.push_back({std::move(name)});
}

}  // namespace

DType ToDType(int64_t type) {
  if (const std::optional<DType> dtype = FindDType(type)) return *dtype;
  const std::string_view kind = type == 8                  ? "strings"
                                : type == 14 || type == 15 ? "complex numbers"
                                : type > 16 && type <= 28  ? "a format of 8 bits or fewer"
                                                           : "unknown";
  Fail("element type {} ({}) is not supported", type, kind);
}

Model ReadModel(std::string_view contents, std::string_view subject) try {
  enum : uint8_t { kGraph = 7, kOpsets = 8, kFunctions = 25 };
  if (contents.empty()) Fail("{} is empty", subject);
  runtime::RefuseLfsPointer(contents, subject);
  const Message message(contents);
  // The opsets come after the graph, so a file that is cut between two fields lacks them.
  if (message.All(kGraph).size() != 1 || !message.Has(kOpsets)) throw protozero::exception();
  Model model{ReadGraph(message.Part(kGraph), 0), ReadOpset(message.All<Message>(kOpsets))};
  for (const Message& function : message.All<Message>(kFunctions)) AddFunction(function, model);
  return model;
} catch (const protozero::exception&) {
  constexpr char kVersionTag = 0x08;  // Every writer begins with it.
  if (contents[0] == kVersionTag) Fail("{} is truncated or damaged", subject);
  Fail("{} is not an ONNX model{}", subject,
       contents.starts_with("PK") ? " but a zip archive, as PyTorch's checkpoints are" : "");
}

}  // namespace tenfuse::onnx
