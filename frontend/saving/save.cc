#include "frontend/constants.h"
#include "frontend/saving/format.h"
#include "support/check.h"

namespace tenfuse {
namespace {

using ir::Index;

class Saver {
 public:
  // The order of a polynomial's terms follows that of the nodes, which is therefore kept.
  explicit Saver(const hlir::ProgramData& program) {
    std::vector<ir::Expr> roots;
    for (const hlir::Operation& operation : program.operations) {
      for (const Index size : SizesIn(operation)) {
        if (!size.IsConstant()) roots.emplace_back(size.node());
      }
    }
    std::vector<ir::Expr> nodes = PostOrder(roots);
    std::erase_if(nodes, [](ir::Expr node) { return node.Is(ir::Op::kConst); });
    std::ranges::sort(nodes, {}, [](ir::Expr node) { return node->serial; });
    for (const ir::Expr node : nodes) Add(node.AsIndex());
  }

  void Add(const hlir::Operation& operation) {
    saved::Operation& added = saved_.operations.emplace_back(
        saved::Operation{.name = operation.name, .result_count = operation.result_count});
    for (const hlir::Argument& operand : operation.operands)
      added.operands.push_back(std::visit(*this, operand));
    for (const auto& [name, value] : operation.attributes)
      added.attributes.emplace_back(name, std::visit(*this, value));
  }

  runtime::Encoder Finish(const Program& program) {
    saved_.name = program.name();
    for (const hlir::ValueId output : program.data().outputs)
      saved_.outputs.push_back({output.number});
    saved_.output_names = program.OutputNames();
    encoder_.Put(saved_);
    return std::move(encoder_);
  }

  template <typename Plain>
  saved::Argument operator()(const Plain& value) {
    return saved::Argument(std::in_place_type<Plain>, value);
  }
  saved::Argument operator()(hlir::ValueId id) { return saved::Value{id.number}; }
  saved::Argument operator()(DType dtype) { return saved::DTypeName{std::string(Name(dtype))}; }
  saved::Argument operator()(Index size) { return SizeOf(size); }
  saved::Argument operator()(const ir::Indices& sizes) {
    std::vector<saved::Size> list;
    list.reserve(sizes.size());
    for (const Index size : sizes) list.push_back(SizeOf(size));
    return list;
  }
  saved::Argument operator()(const std::shared_ptr<hlir::ConstantData>& elements) {
    auto& sections = encoder_.document.sections;
    sections.emplace_back([elements] { return TensorOf(*elements); });
    return saved::Elements{std::string(Name(elements->dtype())), sections.size() - 1};
  }

 private:
  saved::Size SizeOf(Index size) const {
    if (size.IsConstant()) return size.constant();
    return saved::Expression{numbers_.at(size.node())};
  }

  void Add(Index size) {
    const ir::Node& node = *size.node();
    const auto* named = std::ranges::find(saved::kNodeNames, node.op,
                                          &decltype(saved::kNodeNames)::value_type::first);
    Ensure(named != saved::kNodeNames.end(), "a program's sizes depend on symbols alone");
    numbers_[&node] = saved_.nodes.size();
    saved::Node& added = saved_.nodes.emplace_back(saved::Node{.op = std::string(named->second),
                                                               .coefficients = node.coefficients,
                                                               .constant = ConstantTerm(size)});
    if (size.Is(ir::Op::kSymbol)) added.symbol = SymbolName(&node);
    for (size_t i = 0; i < node.operands.size(); ++i)
      added.operands.push_back(SizeOf(size.operand(i)));
  }

  saved::Program saved_;
  std::unordered_map<const ir::Node*, size_t> numbers_;
  runtime::Encoder encoder_;
};

}  // namespace

runtime::Encoder EncodeProgram(const Program& program) {
  Saver saver(program.data());
  for (const hlir::Operation& operation : program.data().operations) saver.Add(operation);
  return saver.Finish(program);
}

void Program::SaveTo(const std::function<void(std::string_view)>& write) const {
  EncodeProgram(*this).document.Write(saved::FormatAfter(Upgrades()), write);
}

void Program::Save(const std::filesystem::path& path) const {
  runtime::WriteAtomically(path, runtime::Keeping::kDurable,
                           [&](const runtime::Sink& sink) { SaveTo(sink); });
}

}  // namespace tenfuse
