#pragma once

#include <functional>

#include "hlir/program.h"
#include "ir/print.h"
#include "support/text.h"

// What an operator's strategy is written with.
namespace tenfuse::hlir {

// In place of a size that is not known to be the same each time.
inline constexpr int64_t kVaries = -1;

// An operand or a result of a strategy.
struct Value {
  DType dtype = DType::kFloat32;
  Indices shape;
  const Buffer* buffer = nullptr;
  Expr uniform;         // If set, every element is this expression.
  bool traced = false;  // It is one element inside a `compute` body, and has no buffer.

  Kind kind = Kind::kDense;
  // Of an array: false until the first write. Its shape is that of its elements, with kVaries.
  bool has_rank = true;
  // Of sparse rows, whose shape is the dense one: the rows, the value and the height.
  std::vector<Value> parts;

  size_t rank() const { return shape.size(); }
  Expr operator()(const Indices& indices) const {
    return uniform ? uniform : ir::Load(buffer, indices);
  }
};
using Values = std::vector<Value>;

// The dtypes that an operator takes.
enum class Domain : uint8_t { kAny, kNumber, kFloat, kInteger, kIntegerOrBool, kBool };

// One operation being turned into definitions. Every refusal names the operator.
class OpContext {
 public:
  OpContext(Graph& graph, const Operation& operation, std::span<const Value> values);

  Graph& graph() const { return graph_; }
  ir::Context& context() const { return *graph_.context; }
  const std::string& name() const { return operation_.name; }

  size_t first_result() const { return values_.size(); }  // Its number among the values.
  size_t operand_count() const { return operation_.operands.size(); }
  // A plain number gets the default dtype of its kind.
  Value Operand(size_t i, Domain domain = Domain::kAny) const;
  // These take arrays and sparse rows too.
  Kind KindOf(size_t i) const;
  Value AnyOperand(size_t i) const;
  Value OperandOf(size_t i, Kind kind) const;
  // The operands from `first` on, which must share a dtype. Plain numbers take it.
  Values OperandsAlike(Domain domain = Domain::kAny, size_t first = 0,
                       size_t count = std::dynamic_extent) const;
  // A plain number as a constant of a dtype that must be able to hold it.
  Expr Number(const Argument& number, DType dtype) const;

  bool Has(std::string_view attribute) const { return operation_.attributes.contains(attribute); }
  const Argument& Attribute(std::string_view attribute) const;
  template <typename T>
  const T& Get(std::string_view attribute) const {
    const T* value = std::get_if<T>(&Attribute(attribute));
    if (!value) Refuse(Describe("the attribute {} has the wrong type", attribute));
    return *value;
  }
  int64_t Integer(std::string_view attribute) const { return Get<Index>(attribute).constant(); }
  // Counts a negative axis from the end.
  size_t Axis(Index axis, size_t rank) const;
  // The attribute "axis", for which a 0-D tensor has one axis.
  size_t AxisOf(const Value& x) const {
    return Axis(Get<Index>("axis"), std::max<size_t>(x.rank(), 1));
  }
  // The number of a string attribute among the choices.
  size_t Choice(std::string_view attribute, std::initializer_list<std::string_view> choices) const;
  std::vector<size_t> Axes(std::string_view attribute, size_t rank) const;

  template <typename... Args>
  void Require(bool holds, std::string_view format, const Args&... args) const {
    if (!holds) Refuse(Describe(format, args...));
  }
  // These are settled now if they can be proved either way, and otherwise at each launch.
  template <typename... Args>
  void RequireAtMost(Index a, Index b, std::string_view format, const Args&... args) const {
    if (a != b) RequireNonNegative(b - a, Describe(format, args...));
  }
  template <typename... Args>
  void RequireEqual(Index a, Index b, std::string_view format, const Args&... args) const {
    RequireAtMost(0, Min(a - b, b - a), format, args...);
  }
  void RequireDomain(DType dtype, Domain domain) const;
  void RequireSizes(const Indices& shape) const;
  // `result`, unless `ok` is false when the kernel runs. The text has blanks for the two values.
  Expr Checked(Expr result, Expr ok, const std::string& text, Expr shown = {},
               Index bound = 0) const;

  Value Compute(const Indices& shape, const std::function<Expr(const Indices&)>& element) const;
  // `element` takes the kept indices, then the reduced ones.
  Value Reduce(Op combine, const Indices& shape, const Indices& extents,
               const std::function<Expr(const Indices&)>& element) const;
  // As Reduce, with the body given over AxesOf(shape + extents), even inside a `compute` body.
  Value Define(Op combine, const Indices& shape, const Indices& extents, Expr body) const;

  Value Scanned(Op combine, const Indices& shape, Scan scan,
                const std::function<Expr(const Indices&)>& element) const;

  // A size that depends on data. Its name is the same each time the strategy runs.
  Index NewSymbol() const;
  // Something for a call to fill. Each kVaries in a tensor's shape becomes a new symbol.
  Value NewResult(Value like) const;
  // Adds a call, which gives the new symbols in its results' shapes their values.
  Call& Invoke(Routine routine, const Values& operands, const Indices& sizes,
               const Values& results) const;

 private:
  template <typename... Args>
  Message Describe(std::string_view format, const Args&... args) const {
    Message message;
    const std::vector<std::string> parts = {Part(message, args)...};
    message.text = Interpolate(format, parts);
    return message;
  }
  template <typename T>
  static std::string Part(Message&, const T& value) {
    return fmt::format("{}", value);
  }
  const Argument& ArgumentAt(size_t i) const;
  static std::string Part(Message& message, Index size);
  static std::string Part(Message& message, const Indices& sizes);
  static std::string Part(Message&, DType dtype) { return std::string(Name(dtype)); }
  std::string Interpolate(std::string_view format, std::span<const std::string> parts) const;
  [[noreturn]] void Refuse(const Message& message) const;
  void RequireNonNegative(Index margin, Message message) const;

  Graph& graph_;
  const Operation& operation_;
  std::span<const Value> values_;
  int number_;
  bool traced_ = false;
  mutable size_t symbol_count_ = 0;
  mutable Indices unbound_symbols_;
};

using Strategy = std::function<Values(const OpContext&)>;
using Registry = std::unordered_map<std::string, Strategy>;

void AddSourceOperators(Registry& registry);
void AddPointwiseOperators(Registry& registry);
void AddReductionOperators(Registry& registry);
void AddLayoutOperators(Registry& registry);
void AddIndexingOperators(Registry& registry);
void AddComputeOperators(Registry& registry);
void AddElementaryOperators(Registry& registry);
void AddRandomOperators(Registry& registry);
void AddScanOperators(Registry& registry);
void AddOrderingOperators(Registry& registry);
void AddPaddingOperators(Registry& registry);
void AddScatterOperators(Registry& registry);
void AddSparseOperators(Registry& registry);
void AddNormalisationOperators(Registry& registry);
void AddPoolingOperators(Registry& registry);
void AddResizeOperator(Registry& registry);
void AddLinearAlgebraOperators(Registry& registry);
void AddProductOperators(Registry& registry);
void AddConvolutionOperators(Registry& registry);
void AddArrayOperators(Registry& registry);
void AddControlOperators(Registry& registry);

// Adds an operation's definitions and requirements to the graph. `values` are the results so far.
Values Apply(Graph& graph, const Operation& operation, std::span<const Value> values);

// The dtype of a plain number that no tensor decides: bool, int64 or float64.
DType DefaultDType(const Argument& number);

inline Value Traced(Expr element) {
  return {.dtype = element.dtype(), .uniform = element, .traced = true};
}

// NumPy's broadcasting, also where a symbolic size turns out to be 1.
Indices BroadcastShapes(const OpContext& op, const Indices& a, const Indices& b);
// The indices into an operand for these indices into the result. Trailing axes align.
Indices BroadcastIndices(const Indices& operand, const Indices& result, const Indices& indices);

}  // namespace tenfuse::hlir
