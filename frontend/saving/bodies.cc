#include "frontend/saving/bodies.h"

#include "support/check.h"

namespace tenfuse {
namespace {

using hlir::Operation;

void Require(bool holds) {
  if (!holds) Fail("the parts of its control flow do not fit together");
}

int64_t Integer(const Operation& marker, std::string_view name) {
  const auto found = marker.attributes.find(name);
  Require(found != marker.attributes.end());
  const auto* value = std::get_if<ir::Index>(&found->second);
  Require(value && value->IsConstant());
  return value->constant();
}

size_t ValueAt(const Operation& marker, size_t place) {
  Require(place < marker.operands.size());
  const auto* id = std::get_if<hlir::ValueId>(&marker.operands[place]);
  Require(id != nullptr);
  return id->number;
}

// Follows the markers that hlir/ops/control.h describes.
class Nesting {
 public:
  void Add(const Operation& operation) {
    const bool is_marker = operation.name == "cond" || operation.name == "while_loop";
    const int64_t stage = is_marker ? Integer(operation, "stage") : -1;
    Require(!is_marker || (stage >= 0 && stage <= 2));
    if (stage < 2) {
      for (const hlir::Argument& operand : operation.operands) {
        if (const auto* id = std::get_if<hlir::ValueId>(&operand)) Use(id->number);
      }
    }
    for (const size_t source : SourcesOf(operation)) Use(source);
    if (stage == 0) open_.push_back({&operation, is_closed_.size()});
    if (stage > 0) Continue(operation, stage);
    is_closed_.resize(is_closed_.size() + operation.result_count);
  }

  void Finish(std::span<const hlir::ValueId> outputs) const {
    Require(open_.empty());
    for (const hlir::ValueId output : outputs) Use(output.number);
  }

 private:
  struct Body {
    const Operation* first;
    size_t start;  // The number of the first marker's token.
    const Operation* second = nullptr;
    size_t middle = 0;
  };

  void Use(size_t value) const {
    if (is_closed_[value]) Fail("value {} is used outside its body", value);
  }

  void Continue(const Operation& marker, int64_t stage) {
    Require(!open_.empty());
    Body& body = open_.back();
    const bool is_cond = marker.name == "cond";
    Require(marker.name == body.first->name && (body.second != nullptr) == (stage == 2));
    Require(ValueAt(marker, 0) == (stage == 1 ? body.start : body.middle));
    if (stage == 2) CheckLast(marker, body);
    if (stage == 2 || is_cond)
      std::fill(is_closed_.begin() + std::ptrdiff_t(body.start), is_closed_.end(), true);
    body.second = &marker;
    body.middle = is_closed_.size();
    if (stage == 2) open_.pop_back();
  }

  // It repeats the first branch's results, or the values in the loop, and then has as many more.
  void CheckLast(const Operation& marker, const Body& body) const {
    const bool is_cond = marker.name == "cond";
    const size_t repeated = is_cond ? body.second->operands.size() - 1 : body.first->result_count;
    const size_t count = marker.result_count;
    Require(repeated == count + !is_cond && marker.operands.size() == 1 + repeated + count);
    Require(std::cmp_equal(Integer(marker, "start"), body.start));
    for (size_t i = 0; i < repeated; ++i)
      Require(ValueAt(marker, 1 + i) == (is_cond ? ValueAt(*body.second, 1 + i) : body.start + i));
    for (size_t i = 0; i < count; ++i) Use(ValueAt(marker, 1 + repeated + i));
  }

  std::vector<Body> open_;
  std::vector<bool> is_closed_;
};

}  // namespace

void CheckBodies(const hlir::ProgramData& program) {
  Nesting nesting;
  for (const Operation& operation : program.operations) nesting.Add(operation);
  nesting.Finish(program.outputs);
}

}  // namespace tenfuse
