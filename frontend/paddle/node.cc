#include "frontend/paddle/node.h"

#include <charconv>
#include <cmath>

#include "frontend/paddle/data_sizes.h"
#include "frontend/paddle/operators.h"
#include "frontend/paddle/scope.h"
#include "support/text.h"

namespace tenfuse::paddle {
namespace {

// They steer training, debugging, or the choice of a device or a kernel.
bool IsHint(const std::string& attribute) {
  static const Names hints = Split(
      "Scale_in Scale_in_eltwise Scale_out Scale_weights Scale_x Scale_y exhaustive_search "
      "force_cpu force_fp32_output fuse_brelu_threshold is_distributed is_sparse is_test "
      "mkldnn_data_type name onednn_data_type op_callstack op_device op_namescope op_role "
      "op_role_var place place_type remote_prefetch scale_out scale_x scale_y struct_name "
      "use_addto use_cudnn use_mkldnn use_onednn with_quant_attr workspace_size_MB",
      ' ');
  return std::ranges::contains(hints, attribute);
}

// Paddle adds features behind attributes that are off by default.
bool IsOff(const Attribute& attribute) {
  return attribute == Attribute(Integers()) || attribute == Attribute(Integers{0}) ||
         attribute == Attribute(Reals{0}) || attribute == Attribute("");
}

bool IsWhole(double real) { return std::trunc(real) == real && std::abs(real) <= 0x1p62; }

template <typename T>
std::optional<T> Parse(const std::string& text) {
  T number;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return {};
  return number;
}

[[noreturn]] void RefuseUnknown(Node::Key name) {
  Fail("'{}' must be known when importing, but it depends on the values of a tensor", name);
}

Shape SizesIn(const Value& value, Node::Key name) {
  const std::optional<Fractions> fractions = FractionsOf(value);
  if (fractions && fractions->denominator == 1) return fractions->numerators;
  const Variable& x = value.variable;
  if (!IsInteger(x.dtype())) Fail("'{}' must hold integers", name);
  const Size count = Product(x.shape());
  if (!count.IsConstant() || count.value() > kMaxRank) RefuseUnknown(name);
  NetBuilder b = x.builder();
  Shape sizes;
  for (int64_t i = 0; i < count.value(); ++i)
    sizes.push_back(SizeFromData(As(b.Gather(b.Flatten(x), i), Int(64))));
  return sizes;
}

}  // namespace

Node::Node(Scope& scope, const Operation& stored, std::string_view arguments)
    : b(scope.builder()), scope(scope), stored(stored), attributes_(stored.attributes) {
  const Names groups = Split(arguments, ' ');
  std::map<std::string, Names> given;
  for (size_t i = 0; i < stored.inputs.size(); ++i) {
    const Slot& slot = stored.inputs[i];
    if (slot.variables.empty()) continue;
    const std::string positional =
        i < groups.size() ? Split(groups[i], '|')[0] : fmt::format("operand {}", i);
    given[slot.name.empty() ? positional : slot.name] = slot.variables;
  }
  for (const std::string& group : groups) {
    const Names spellings = Split(group, '|');
    for (const std::string& spelling : spellings) {
      if (const auto slot = given.extract(spelling); slot && !IsTensor(spellings[0]))
        AddTensors(spellings[0], slot.mapped());
      if (auto attribute = attributes_.extract(spelling))
        attributes_.emplace(spellings[0], std::move(attribute.mapped()));
    }
  }
  for (const auto& [name, variables] : given) AddTensors(name, variables);
}

void Node::AddTensors(const std::string& name, const Names& variables) {
  for (const std::string& variable : variables) {
    tensors_[name].push_back(inputs.size());
    inputs.emplace_back(scope.Get(variable));
  }
}

void Node::RequireOne(size_t count, Key name) {
  if (count == 0) Fail("'{}' is missing", name);
  if (count > 1) Fail("'{}' must have one element, got {}", name, count);
}

template <typename T>
const T* Node::Find(Key name) {
  read_.insert(name);
  const auto found = attributes_.find(name);
  return found == attributes_.end() || IsTensor(name) ? nullptr : std::get_if<T>(&found->second);
}

bool Node::IsKnown(Key name) {
  return !IsTensor(name) || std::ranges::all_of(List(name), &Value::IsKnown);
}

Values Node::List(Key name) {
  read_.insert(name);
  if (!IsTensor(name)) Fail("the tensor '{}' is missing", name);
  Values values;
  for (const size_t position : tensors_.find(name)->second)
    values.push_back(*inputs[position]);  // NOLINT(bugprone-unchecked-optional-access)
  return values;
}

std::optional<Variable> Node::Optional(Key name) {
  return IsTensor(name) ? std::optional((*this)[name]) : std::nullopt;
}

Variable Node::Number(Key name, DType dtype) {
  return IsTensor(name) ? As(Scalar((*this)[name]), dtype)
                        : b.FillConstant({}, Literal(name), "", dtype);
}

Shape Node::Sizes(Key name) {
  if (const auto* integers = Find<Integers>(name)) return {integers->begin(), integers->end()};
  Shape sizes;
  for (const Value& value : IsTensor(name) ? List(name) : Values()) {
    sizes = Joined(sizes, SizesIn(value, name));
  }
  for (const double real : IsTensor(name) ? Reals() : Numbers(name)) {
    if (!IsWhole(real)) Fail("'{}' must hold integers, got {}", name, real);
    sizes.emplace_back(static_cast<int64_t>(real));
  }
  return sizes;
}

Integers Node::Ints(Key name) {
  if (!IsKnown(name)) RefuseUnknown(name);
  const std::optional<Integers> constants = ConstantsOf(Sizes(name));
  if (!constants) Fail("'{}' must be constant, but it depends on a size that is None", name);
  return *constants;
}

int64_t Node::Int(Key name, std::optional<int64_t> fallback) {
  return fallback && !Has(name) ? *fallback : Only(Ints(name), name);
}

Reals Node::Numbers(Key name) {
  if (const auto* reals = Find<Reals>(name)) return *reals;
  if (const auto* integers = Find<Integers>(name)) return {integers->begin(), integers->end()};
  if (const auto* text = Find<std::string>(name)) {
    if (const std::optional<double> real = Parse<double>(*text)) return {*real};
  }
  if (!Has(name)) return {};
  if (!IsTensor(name)) Fail("'{}' must hold numbers", name);
  Reals all;
  for (const Value& value : List(name)) {
    const std::optional<Reals> reals = RealsOf(value);
    if (!reals) RefuseUnknown(name);
    all = Joined(all, *reals);
  }
  return all;
}

double Node::Real(Key name, std::optional<double> fallback) {
  return fallback && !Has(name) ? *fallback : Only(Numbers(name), name);
}

Operand Node::Literal(Key name) {
  if (const auto* text = Find<std::string>(name)) {
    const std::optional<int64_t> integer = Parse<int64_t>(*text);
    return integer ? Operand(*integer) : Real(name);
  }
  const bool is_real = IsTensor(name) ? IsFloat((*this)[name].dtype()) && RealsOf(ValueOf(name))
                                      : Find<Reals>(name) != nullptr;
  return is_real ? Operand(Real(name)) : OneSize(name);
}

std::string Node::Text(Key name, const std::optional<std::string>& fallback) {
  if (const auto* text = Find<std::string>(name)) return *text;
  if (Has(name) || !fallback) Fail("'{}' must be a string", name);
  return *fallback;
}

DType Node::Type(Key name, std::optional<DType> fallback) {
  const auto* text = Find<std::string>(name);
  const bool is_unset = text ? text->starts_with("Undefined") : Int(name, -1) == -1;
  if (is_unset && fallback) return *fallback;
  return text ? ParseDType(*text) : ToDType(Int(name));
}

bool Node::IsChannelsLast() {
  const std::string layout = Text("data_format", "NCHW");
  if (layout == "NHWC" || layout == "NDHWC") return true;
  if (layout != "NCHW" && layout != "NCDHW" && layout != "AnyLayout")
    Fail("data_format '{}' is not supported", layout);
  return false;
}

Value Node::Elements(DType dtype) {
  const Integers shape = Ints("shape");
  const auto constant = [&](const auto& elements) {
    const Tensor view = Tensor::View(elements.data(), shape);
    if (view.size() != std::ssize(elements))
      Fail("{} values do not fill shape {}", elements.size(), ListText(shape));
    return OfConstant(b, Converted(view, dtype));
  };
  // Older files have a list for each dtype, of which one is filled.
  for (const Key name :
       {"values", "fp32_values", "fp64_values", "int32_values", "int64_values", "bool_values"}) {
    if (const auto* reals = Find<Reals>(name)) return constant(*reals);
    if (!Ints(name).empty()) return constant(Ints(name));
  }
  return constant(Reals());
}

void Node::RequireAllRead() const {
  for (const auto& [name, value] : attributes_) {
    if (!read_.contains(name) && !IsOff(value) && !IsHint(name))
      Fail("attribute '{}' is not supported", name);
  }
  for (const auto& [name, positions] : tensors_) {
    if (!read_.contains(name)) Fail("input '{}' is not supported", name);
  }
}

}  // namespace tenfuse::paddle
