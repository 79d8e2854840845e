#include "frontend/onnx/inputs.h"

#include <charconv>

#include "frontend/onnx/ops/helpers.h"
#include "support/text.h"

namespace tenfuse::onnx {
namespace {

using Symbols = std::map<std::string, Size, std::less<>>;

// Reads a size's name, such as "past + 2*length", as an expression over the other names.
class FormulaReader {
 public:
  static std::optional<Size> Read(std::string_view text, const Symbols& symbols) {
    constexpr size_t kMaxLength = 256;
    if (text.size() > kMaxLength) return {};
    FormulaReader reader(text, symbols);
    const Size size = reader.Sum();
    return reader.is_valid_ && reader.text_.empty() ? std::optional(size) : std::nullopt;
  }

 private:
  FormulaReader(std::string_view text, const Symbols& symbols) : text_(text), symbols_(symbols) {}

  bool Take(std::string_view token) {
    while (text_.starts_with(' ')) text_.remove_prefix(1);
    if (!text_.starts_with(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  Size Sum() {
    Size sum = Term();
    for (bool adds = false; (adds = Take("+")) || Take("-");) sum = sum + Term() * (adds ? 1 : -1);
    return sum;
  }

  Size Term() {
    Size term = Factor();
    for (bool multiplies = false; (multiplies = Take("*")) || Take("//");)
      term = multiplies ? term * Factor() : term / Factor();
    return term;
  }

  Size Factor() {
    if (Take("(")) {
      Size inner = Sum();
      is_valid_ &= Take(")");
      return inner;
    }
    const std::string_view word = text_.substr(0, text_.find_first_of(" +-*/()"));
    text_.remove_prefix(word.size());
    if (const auto found = symbols_.find(word); found != symbols_.end()) return found->second;
    int64_t number = 1;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    is_valid_ &= error == std::errc() && end == word.end();
    return number;
  }

  std::string_view text_;
  const Symbols& symbols_;
  bool is_valid_ = true;
};

// A formula may use a name that a later input brings, so each starts as a symbol of its own. Each
// call checks it against the formula, which takes its place.
Variable WithFormulas(Variable input, const Symbols& symbols) {
  for (int64_t axis = 0; axis < std::ssize(input.shape()); ++axis) {
    const Size own = input.shape()[axis];
    const std::optional<Size> formula = FormulaReader::Read(own.ToString(), symbols);
    if (formula && *formula != own && !formula->IsConstant())
      input = WithSize(input, axis, *formula);
  }
  return input;
}

template <typename Map>
void RequireInputs(const Map& option, const Names& inputs) {
  for (const auto& [name, value] : option) {
    if (!std::ranges::contains(inputs, name))
      Fail("there is no input '{}'; the inputs are {}", name, Join(inputs));
  }
}

Value CreateInput(const Declaration& declared, const OnnxOptions& options, NetBuilder& b) try {
  if (declared.type == 0) Fail("only tensors are supported as inputs");
  const DType dtype = ToDType(declared.type);
  if (const auto fixed = options.constants.find(declared.name); fixed != options.constants.end()) {
    if (fixed->second.dtype() != dtype)
      Fail("its constant must have dtype {}, got {}", Name(dtype), Name(fixed->second.dtype()));
    return OfConstant(b, fixed->second);
  }
  const auto given = options.shapes.find(declared.name);
  const std::optional<Shape> shape = given == options.shapes.end() ? declared.shape : given->second;
  if (!shape) Fail("the model declares no shape for it; give one in `shapes`");
  Value input = b.CreateInput(dtype, *shape, declared.name);
  input.source = declared.name;
  return input;
} catch (const Error& error) {
  Fail("input '{}': {}", declared.name, error.what());
}

}  // namespace

void BindInputs(const Graph& graph, const OnnxOptions& options, NetBuilder& b, Scope& scope) {
  std::set<std::string_view> initialized;
  for (const StoredTensor& stored : graph.initializers) initialized.insert(stored.name);
  Names names;
  Values inputs;
  Symbols symbols;
  for (const Declaration& declared : graph.inputs) {
    if (initialized.contains(declared.name) && !options.constants.contains(declared.name)) continue;
    names.push_back(declared.name);
    inputs.push_back(CreateInput(declared, options, b));
    for (const Size& size : inputs.back().variable.shape()) symbols.emplace(size.ToString(), size);
  }
  RequireInputs(options.shapes, names);
  RequireInputs(options.constants, names);
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].variable = WithFormulas(inputs[i].variable, symbols);
    scope.Bind(names[i], inputs[i]);
  }
}

}  // namespace tenfuse::onnx
