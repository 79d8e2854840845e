#include "frontend/constants.h"
#include "frontend/saving/bodies.h"
#include "frontend/saving/format.h"
#include "frontend/size_access.h"
#include "support/check.h"

namespace tenfuse {
namespace {

using ir::Index;
using ir::Op;

class Loader {
 public:
  Loader(runtime::Decoder& decoder, size_t most_values)
      : decoder_(decoder), most_values_(most_values) {}

  void Add(const saved::Node& node) {
    const auto* named = std::ranges::find(saved::kNodeNames, node.op,
                                          &decltype(saved::kNodeNames)::value_type::second);
    if (named == saved::kNodeNames.end()) Fail("there is no function '{}' of sizes", node.op);
    nodes_.push_back(Bounded(Compute(named->first, node, SizesOf(node.operands))));
  }

  hlir::Operation Read(const saved::Operation& saved) {
    hlir::Operation operation{.name = saved.name, .result_count = saved.result_count};
    for (const saved::Argument& operand : saved.operands)
      operation.operands.push_back(std::visit(*this, operand));
    for (const auto& [name, value] : saved.attributes)
      operation.attributes[name] = std::visit(*this, value);
    if (saved.result_count > most_values_ - values_) Fail("it has too many values");
    values_ += saved.result_count;
    for (const size_t source : SourcesOf(operation)) Id({source});
    return operation;
  }

  hlir::ValueId Id(saved::Value value) const {
    if (value.number >= values_) Fail("value {} is used before it is made", value.number);
    return {value.number};
  }

  template <typename Plain>
  hlir::Argument operator()(const Plain& value) {
    return hlir::Argument(std::in_place_type<Plain>, value);
  }
  hlir::Argument operator()(saved::Value value) { return Id(value); }
  hlir::Argument operator()(const saved::DTypeName& dtype) { return ParseDType(dtype.name); }
  hlir::Argument operator()(const saved::Size& size) { return SizeOf(size); }
  hlir::Argument operator()(const std::vector<saved::Size>& sizes) { return SizesOf(sizes); }
  hlir::Argument operator()(const saved::Elements& elements) {
    return ElementsOf(decoder_.Section(elements.section, ParseDType(elements.dtype)));
  }

  std::shared_ptr<ir::Context> context = std::make_shared<ir::Context>();

 private:
  Index SizeOf(const saved::Size& size) const {
    if (const auto* constant = std::get_if<int64_t>(&size)) return *constant;
    const size_t number = std::get<saved::Expression>(size).number;
    if (number >= nodes_.size()) Fail("size {} is used before it is made", number);
    return nodes_[number];
  }
  ir::Indices SizesOf(const std::vector<saved::Size>& sizes) const {
    ir::Indices indices;
    for (const saved::Size& size : sizes) indices.push_back(SizeOf(size));
    return indices;
  }

  // By the limits that a builder's sizes have.
  Index Bounded(Index size) const {
    return SizeAccess::Unwrap(context, SizeAccess::Wrap(context, size));
  }

  Index Compute(Op op, const saved::Node& node, const ir::Indices& in) const {
    const size_t arity = op == Op::kSymbol                          ? 0
                         : op == Op::kSum                           ? node.coefficients.size()
                         : op == Op::kProduct                       ? in.size()
                         : op == Op::kStep || op == Op::kPowerOfTwo ? 1
                                                                    : 2;
    if (in.size() != arity) Fail("'{}' of sizes cannot take {} operands", node.op, in.size());
    Index result = op == Op::kSum ? node.constant : 1;
    switch (op) {
      case Op::kSymbol: return context->Symbol(node.symbol);
      case Op::kQuotient: return in[0] / in[1];
      case Op::kRemainder: return in[0] % in[1];
      case Op::kLeast: return Min(in[0], in[1]);
      case Op::kGreatest: return Max(in[0], in[1]);
      case Op::kBroadcast: return BroadcastSize(in[0], in[1]);
      case Op::kStep: return BroadcastStep(in[0]);
      case Op::kPowerOfTwo: return PowerOfTwoAtLeast(in[0]);
      default:
        for (size_t i = 0; i < arity; ++i)
          result = Bounded(op == Op::kSum ? result + in[i] * node.coefficients[i] : result * in[i]);
        return result;
    }
  }

  runtime::Decoder& decoder_;
  ir::Indices nodes_;
  size_t values_ = 0;
  size_t most_values_;
};

}  // namespace

Program DecodeProgram(std::string_view bytes, std::string subject,
                      std::span<const Upgrade> upgrades) {
  constexpr size_t kMostValuesBeyondOperands = 1 << 20;
  const runtime::DocumentView document(bytes, saved::FormatAfter(upgrades), std::move(subject));
  runtime::Decoder decoder(document);
  const auto saved = decoder.Next<saved::Program>();
  Loader loader(decoder, document.fields.size() + kMostValuesBeyondOperands);
  const auto data =
      std::make_shared<hlir::ProgramData>(hlir::ProgramData{saved.name, loader.context});
  try {
    for (const saved::Node& node : saved.nodes) loader.Add(node);
    for (const saved::Operation& each : saved.operations) {
      hlir::Operation& operation = data->operations.emplace_back(loader.Read(each));
      for (const Upgrade& upgrade : upgrades.subspan(document.version - 1)) upgrade(operation);
    }
    for (const saved::Value output : saved.outputs) data->outputs.push_back(loader.Id(output));
    CheckBodies(*data);
    // The strategies check each operation, as they did when it was built.
    hlir::Decompose(*data);
  } catch (const Error& error) {
    Fail("{} holds a program that this tenfuse cannot load: {}", document.subject, error.what());
  }
  return Program(data).WithOutputNames(saved.output_names);
}

Program Load(const std::filesystem::path& path) {
  const runtime::MappedFile file(path, "the file");
  return DecodeProgram(file.contents(), fmt::format("'{}'", path.string()));
}

Program Load(std::span<const std::byte> bytes) {
  return DecodeProgram({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, "the data");
}

}  // namespace tenfuse
