#include "frontend/builder_state.h"
#include "frontend/size_access.h"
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
  if (IsTracing()) Fail("build: cannot be called inside a compute body");
  auto data = std::make_shared<hlir::ProgramData>(state_->program);
  for (const Variable& output : outputs) {
    data->outputs.push_back(std::get<hlir::ValueId>(state_->ToArgument("build", output)));
  }
  return Program(std::move(data));
}

Program NetBuilder::Build() const { return Build(state_->Unconsumed()); }

Variable NetBuilder::CreateInput(DType dtype, const Shape& shape, const std::string& name) {
  const std::string label = name.empty() ? UnusedName(state_->input_names, "x") : name;
  RequireText("create_input", label);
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
  Variable input =
      state_->Apply("create_input", {}, {{"dtype", dtype}, {"shape", sizes}, {"name", label}});
  state_->input_names.insert(label);
  state_->symbol_names = std::move(symbols);
  return input;
}

Variable NetBuilder::Constant(const Tensor& value, const std::string& name) {
  if (!value.data() && (value.size() > 0 || value.shape().empty()))
    Fail("constant: the tensor has no data");
  const auto copy = std::make_shared<Tensor>(value.Clone());
  const std::shared_ptr<const void> data(copy, copy->data());
  return state_->Apply(
      "constant", {},
      {{"dtype", value.dtype()}, {"shape", List(value.shape())}, {"data", data}, {"name", name}});
}

Variable NetBuilder::FillConstant(const Shape& shape, const Operand& value, const std::string& name,
                                  std::optional<DType> dtype) {
  const std::string user = "fill_constant";
  BuilderState::Attributes attributes = {{"shape", state_->ToIndices(user, shape)},
                                         {"value", state_->ToNumber(user, value)},
                                         {"name", name}};
  if (dtype) attributes["dtype"] = *dtype;
  return state_->Apply(user, {}, attributes);
}

Variable NetBuilder::Arange(const Operand& start, const Operand& stop, const Operand& step,
                            DType dtype) {
  const auto number = [&](const Operand& operand) { return state_->ToNumber("arange", operand); };
  return state_->Apply(
      "arange", {},
      {{"start", number(start)}, {"stop", number(stop)}, {"step", number(step)}, {"dtype", dtype}});
}

#define TENFUSE_DEFINE(Method, name) \
  Variable NetBuilder::Method(const Operand& x) { return state_->Apply(name, {x}); }
TENFUSE_UNARY_OPERATORS(TENFUSE_DEFINE)
#undef TENFUSE_DEFINE

#define TENFUSE_DEFINE(Method, name)                                              \
  Variable NetBuilder::Method(const Operand& x, const Operand& y, int64_t axis) { \
    return state_->Apply(name, {x, y}, {{"axis", Index(axis)}});                  \
  }
TENFUSE_BINARY_OPERATORS(TENFUSE_DEFINE)
#undef TENFUSE_DEFINE

#define TENFUSE_DEFINE(Method, name)                                               \
  Variable NetBuilder::Method(const Variable& x, const Axes& axes, bool keepdim) { \
    return state_->Apply(name, {x}, {{"axes", List(axes)}, {"keepdim", keepdim}}); \
  }
TENFUSE_REDUCTION_OPERATORS(TENFUSE_DEFINE)
#undef TENFUSE_DEFINE

#define TENFUSE_DEFINE(Method, name)                                     \
  Variable NetBuilder::Method(const Operand& extent, const Term& body) { \
    return ReduceOver(name, extent, body);                               \
  }
TENFUSE_TRACED_REDUCTIONS(TENFUSE_DEFINE)
#undef TENFUSE_DEFINE

Variable NetBuilder::Gelu(const Variable& x, bool approximate) {
  return state_->Apply("gelu", {x}, {{"approximate", approximate}});
}

Variable NetBuilder::Clip(const Variable& x, const std::optional<Operand>& min,
                          const std::optional<Operand>& max) {
  BuilderState::Attributes bounds;
  if (min) bounds["min"] = state_->ToNumber("clip", *min);
  if (max) bounds["max"] = state_->ToNumber("clip", *max);
  return state_->Apply("clip", {x}, bounds);
}

Variable NetBuilder::Cast(const Operand& x, DType dtype) {
  return state_->Apply("cast", {x}, {{"dtype", dtype}});
}

Variable NetBuilder::Select(const Operand& condition, const Operand& true_value,
                            const Operand& false_value) {
  return state_->Apply("select", {condition, true_value, false_value});
}

Variable NetBuilder::Softmax(const Variable& x, const Axes& axes) {
  return state_->Apply("softmax", {x}, {{"axes", List(axes)}});
}

Variable NetBuilder::LogSoftmax(const Variable& x, int64_t axis) {
  return state_->Apply("log_softmax", {x}, {{"axes", List({axis})}});
}

Variable NetBuilder::LayerNorm(const Variable& x, const std::optional<Variable>& scale,
                               const std::optional<Variable>& bias, double epsilon,
                               int64_t begin_norm_axis) {
  std::vector<Operand> operands = {x};
  if (scale) operands.emplace_back(*scale);
  if (bias) operands.emplace_back(*bias);
  return state_->Apply("layer_norm", operands,
                       {{"scale", scale.has_value()},
                        {"bias", bias.has_value()},
                        {"epsilon", epsilon},
                        {"begin_norm_axis", Index(begin_norm_axis)}});
}

Variable NetBuilder::RmsNorm(const Variable& x, const std::optional<Variable>& scale,
                             double epsilon, int64_t begin_norm_axis) {
  std::vector<Operand> operands = {x};
  if (scale) operands.emplace_back(*scale);
  return state_->Apply("rms_norm", operands,
                       {{"scale", scale.has_value()},
                        {"bias", false},
                        {"epsilon", epsilon},
                        {"begin_norm_axis", Index(begin_norm_axis)}});
}

Variable NetBuilder::ClipByNorm(const Variable& x, double max_norm) {
  return state_->Apply("clip_by_norm", {x}, {{"max_norm", max_norm}});
}

Variable NetBuilder::Reshape(const Variable& x, const Shape& shape) {
  return state_->Apply("reshape", {x}, {{"shape", state_->ToIndices("reshape", shape)}});
}

Variable NetBuilder::Squeeze(const Variable& x, const Axes& axes) {
  return state_->Apply("squeeze", {x}, {{"axes", List(axes)}});
}

Variable NetBuilder::ExpandDims(const Variable& x, const Axes& axes) {
  return state_->Apply("expand_dims", {x}, {{"axes", List(axes)}});
}

Variable NetBuilder::Transpose(const Variable& x, const Axes& axes) {
  return state_->Apply("transpose", {x}, {{"axes", List(axes)}});
}

Variable NetBuilder::Reverse(const Variable& x, const Axes& axes) {
  return state_->Apply("reverse", {x}, {{"axes", List(axes)}});
}

Variable NetBuilder::BroadcastTo(const Variable& x, const Shape& out_shape,
                                 const std::optional<Axes>& broadcast_axes) {
  BuilderState::Attributes attributes = {{"shape", state_->ToIndices("broadcast_to", out_shape)}};
  if (broadcast_axes) attributes["axes"] = List(*broadcast_axes);
  return state_->Apply("broadcast_to", {x}, attributes);
}

Variable NetBuilder::Concat(const Variables& xs, int64_t axis) {
  return state_->Apply("concat", {xs.begin(), xs.end()}, {{"axis", Index(axis)}});
}

NetBuilder::Variables NetBuilder::Split(const Variable& x, const Shape& num_or_sections,
                                        int64_t axis) {
  return state_->ApplyMany(
      "split", {x},
      {{"sections", state_->ToIndices("split", num_or_sections)}, {"axis", Index(axis)}});
}

Variable NetBuilder::Tril(const Variable& x, const Size& diagonal) {
  return state_->Apply("tril", {x}, {{"diagonal", state_->ToIndex("tril", diagonal)}});
}

Variable NetBuilder::Triu(const Variable& x, const Size& diagonal) {
  return state_->Apply("triu", {x}, {{"diagonal", state_->ToIndex("triu", diagonal)}});
}

Variable NetBuilder::Slice(const Variable& x, const Axes& axes, const Shape& starts,
                           const Shape& ends, const Axes& /*infer_flags*/, const Axes& strides,
                           const Axes& decrease_axis) {
  return state_->Apply("slice", {x},
                       {{"axes", List(axes)},
                        {"starts", state_->ToIndices("slice", starts)},
                        {"ends", state_->ToIndices("slice", ends)},
                        {"strides", List(strides)},
                        {"decrease_axis", List(decrease_axis)}});
}

Variable NetBuilder::Gather(const Variable& x, const Operand& index, int64_t axis) {
  return state_->Apply("gather", {x, index}, {{"axis", Index(axis)}});
}

Variable NetBuilder::TakeAlongAxis(const Variable& x, const Variable& indices, int64_t axis) {
  return state_->Apply("take_along_axis", {x, indices}, {{"axis", Index(axis)}});
}

bool NetBuilder::IsTracing() const { return state_->tracing > 0; }

Variable NetBuilder::Compute(const Shape& shape,
                             const std::function<Operand(const Variables&)>& body,
                             const std::string& name) {
  RequireText("compute", name);
  const Indices sizes = state_->ToIndices("compute", shape);
  const Tracing tracing(*state_);
  Variables indices;
  for (const Index size : sizes) {
    indices.push_back(state_->Apply("index", {SizeAccess::Wrap(state_->scratch.context, size)}));
  }
  std::vector<Operand> operands(indices.begin(), indices.end());
  operands.push_back(body(indices));
  return state_->Apply("compute", operands, {{"shape", sizes}, {"name", name}});
}

Variable NetBuilder::Element(const Variable& x, const std::vector<Operand>& indices) {
  if (!IsTracing())
    Fail("element: single elements can be read only inside a compute body; use gather");
  std::vector<Operand> operands = {x};
  operands.insert(operands.end(), indices.begin(), indices.end());
  return state_->Apply("element", operands);
}

Variable NetBuilder::ReduceOver(const std::string& name, const Operand& extent, const Term& body) {
  if (!IsTracing()) Fail("{}: can be used only inside a compute body", name);
  const Variable index = state_->Apply("index", {extent});
  return state_->Apply(name, {index, extent, body(index)});
}

}  // namespace tenfuse
