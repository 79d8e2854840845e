#include <array>

#include "frontend/builder_state.h"
#include "frontend/constants.h"
#include "frontend/size_access.h"
#include "runtime/memory.h"
#include "support/check.h"

namespace tenfuse {
namespace {

using ir::Index;
using ir::Indices;

Indices List(const std::vector<int64_t>& integers) { return {integers.begin(), integers.end()}; }

void RequireText(std::string_view user, const std::string& name) {
  if (name.find('\0') != std::string::npos) Fail("{}: a name cannot hold a NUL character", user);
}

std::string UnusedName(const std::set<std::string>& taken, std::string_view stem) {
  for (size_t number = taken.size();; ++number) {
    std::string name = fmt::format("{}{}", stem, number);
    if (!taken.contains(name)) return name;
  }
}

// Marks a body as open, until it returns or throws.
class Tracing {
 public:
  explicit Tracing(BuilderState& state) : state_(state) { ++state_.tracing; }
  ~Tracing() { --state_.tracing; }
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;

 private:
  BuilderState& state_;
};

}  // namespace

NetBuilder::NetBuilder(std::string name) : state_(std::make_shared<BuilderState>()) {
  state_->program.name = std::move(name);
  state_->program.context = state_->scratch.context;
}

Program NetBuilder::Build(const Variables& outputs) const {
  if (outputs.empty()) Fail("build: the program has no outputs");
  if (IsTracing() || state_->regions > 0) Fail("build: cannot be called inside a body");
  auto data = std::make_shared<hlir::ProgramData>(state_->program);
  for (const Variable& output : outputs) {
    data->outputs.push_back(std::get<hlir::ValueId>(state_->ToArgument("build", output)));
  }
  return Program(std::move(data));
}

Program NetBuilder::Build() const { return Build(state_->Unconsumed()); }

Variable NetBuilder::CreateInput(DType dtype, const Sizes& shape, const std::string& name) {
  const std::string label = name.empty() ? UnusedName(state_->input_names, "x") : name;
  RequireText("create_input", label);
  if (state_->regions > 0) Fail("create_input: cannot be called inside a body");
  if (state_->input_names.contains(label))
    Fail("create_input: there is already an input named '{}'", label);
  std::set<std::string> symbols = state_->symbol_names;
  Indices sizes;
  for (const Size& size : shape) {
    std::optional<std::string> symbol = SizeAccess::BareName(size);
    if (symbol && (symbol->empty() || symbol->front() == '?')) {
      Fail("create_input: a size's name cannot be empty or start with '?', got '{}'", *symbol);
    }
    if (size.IsConstant() && size.value() == -1) symbol = UnusedName(symbols, "?");
    if (symbol) symbols.insert(*symbol);
    sizes.push_back(symbol ? state_->scratch.context->Symbol(*symbol)
                           : state_->ToIndex("create_input", size));
  }
  if (std::ranges::any_of(sizes, [](Index size) { return hlir::IsNewerThan(size, 0); }))
    Fail("create_input: a size cannot depend on data");
  Variable input =
      state_->Apply("create_input", {}, {{"dtype", dtype}, {"shape", sizes}, {"name", label}});
  state_->input_names.insert(label);
  state_->symbol_names = std::move(symbols);
  return input;
}

Variable NetBuilder::Constant(const Tensor& value, const std::string& name) {
  if (!value.data() && (value.size() > 0 || value.shape().empty()))
    Fail("constant: the tensor has no data");
  const Tensor copy = runtime::NewConstant(value.dtype(), value.shape());
  copy.CopyFrom(value);
  return state_->Apply("constant", {},
                       {{"dtype", value.dtype()},
                        {"shape", List(value.shape())},
                        {"data", ElementsOf(copy)},
                        {"name", name}});
}

Variable NetBuilder::FillConstant(const Sizes& shape, const Operand& value, Text name,
                                  std::optional<DType> dtype) {
  return Apply("fill_constant", {},
               {{"shape", shape}, {"value", value}, {"name", name}, {"dtype", dtype}});
}

Variable NetBuilder::IdentityLoss(const Variable& x, int64_t reduction) {
  if (reduction < 0 || reduction > 2)
    Fail("identity_loss: reduction must be 0, 1 or 2, got {}", reduction);
  return IdentityLoss(x, std::array{"sum", "mean", "none"}[reduction]);
}

Variable NetBuilder::SliceArray(const Variable& input, const Operands& starts,
                                const Operands& ends) {
  if (starts.empty() || ends.empty()) Fail("slice_array: starts and ends cannot be empty");
  return Apply("slice_array", {input, starts[0], ends[0]});
}

Variable NetBuilder::SliceArrayDense(const Variable& input, const Operands& starts) {
  if (starts.empty()) Fail("slice_array_dense: starts cannot be empty");
  return Apply("slice_array_dense", {input, starts[0]});
}

NetBuilder::Variables NetBuilder::ApplyMany(Text name, const Operands& operands,
                                            const std::vector<Attribute>& attributes) {
  BuilderState::Attributes recorded;
  for (const auto& [key, value] : attributes) {
    if (const auto* number = std::get_if<Operand>(&value))
      recorded[key] = state_->ToNumber(name, *number);
    if (const auto* sizes = std::get_if<Sizes>(&value))
      recorded[key] = state_->ToIndices(name, *sizes);
    if (const auto* dtype = std::get_if<DType>(&value)) recorded[key] = *dtype;
    if (const auto* text = std::get_if<std::string>(&value)) {
      RequireText(name, *text);
      recorded[key] = *text;
    }
  }
  return state_->ApplyMany(name, operands, std::move(recorded));
}

Variable NetBuilder::Apply(Text name, const Operands& operands,
                           const std::vector<Attribute>& attributes) {
  return ApplyMany(name, operands, attributes)[0];
}

NetBuilder::Operands NetBuilder::Given(const std::vector<std::optional<Operand>>& operands) {
  Operands given;
  for (const std::optional<Operand>& operand : operands) {
    if (operand) given.push_back(*operand);
  }
  return given;
}

bool NetBuilder::IsTracing() const { return state_->tracing > 0; }

Variable NetBuilder::Compute(const Sizes& shape,
                             const std::function<Operand(const Variables&)>& body,
                             const std::string& name, const std::optional<Schedule>& schedule) {
  RequireText("compute", name);
  const Indices sizes = state_->ToIndices("compute", shape);
  const Tracing tracing(*state_);
  Variables indices;
  for (const Index size : sizes) {
    indices.push_back(state_->Apply("index", {SizeAccess::Wrap(state_->scratch.context, size)}));
  }
  std::vector<Operand> operands(indices.begin(), indices.end());
  operands.push_back(body(indices));
  BuilderState::Attributes attributes = {{"shape", sizes}, {"name", name}};
  if (schedule) {
    attributes["schedule"] = schedule->ToString();
    operands.insert(operands.end(), schedule->tensors().begin(), schedule->tensors().end());
  }
  return state_->Apply("compute", operands, std::move(attributes));
}

Variable NetBuilder::Element(const Variable& x, const std::vector<Operand>& indices) {
  if (!IsTracing())
    Fail("element: single elements can be read only inside a compute body; use gather");
  std::vector<Operand> operands = {x};
  operands.append_range(indices);
  return state_->Apply("element", operands);
}

Variable NetBuilder::ReduceOver(const std::string& name, const Operand& extent, const Term& body) {
  if (!IsTracing()) Fail("{}: can be used only inside a compute body", name);
  const Variable index = state_->Apply("index", {extent});
  return state_->Apply(name, {index, extent, body(index)});
}

}  // namespace tenfuse
