#include <functional>
#include <ostream>

#include "frontend/size_access.h"
#include "ir/print.h"
#include "ir/prover.h"
#include "support/check.h"

namespace tenfuse {
namespace {

using ir::Index;

template <typename Function>
Size Combine(const Size& a, const Size& b, Function function) {
  const auto& context = SizeAccess::ContextOf(SizeAccess::ContextOf(a) ? a : b);
  return SizeAccess::Wrap(context,
                          function(SizeAccess::Unwrap(context, a), SizeAccess::Unwrap(context, b)));
}

Index Quotient(Index a, Index b) {
  if (b == 0) Fail("the size {} is divided by zero", ToString(a));
  if (b.range().max < 0) return -a / -b;
  if (!ir::ProvesNonNegative(b))
    Fail("cannot divide a size by {}, whose sign is unknown", ToString(b));
  return a / b;
}

}  // namespace

Size SizeAccess::Wrap(const std::shared_ptr<ir::Context>& context, Index index) {
  // Each product can double a polynomial, so a short program could otherwise fill the memory.
  constexpr size_t kMaxTerms = 256;
  constexpr size_t kMaxFactors = 64;
  const std::vector<ir::Term> terms = Terms(index);
  const auto is_long = [](const ir::Term& term) {
    return Factors(term.monomial).size() > kMaxFactors;
  };
  if (terms.size() > kMaxTerms || std::ranges::any_of(terms, is_long))
    Fail("a size can have at most {} terms of {} factors", kMaxTerms, kMaxFactors);
  Size size = index.constant();
  size.node_ = index.node();
  if (size.node_) size.context_ = context;
  return size;
}

Index SizeAccess::Unwrap(const std::shared_ptr<ir::Context>& context, const Size& size) {
  if (size.name_) Fail("'{}' is only a name; take the size from a variable's shape", *size.name_);
  if (size.node_ && size.context_ != context)
    Fail("the size {} belongs to another builder", size.ToString());
  return size.node_ ? Index::Of(size.node_) : size.constant_;
}

int64_t Size::value() const {
  if (!IsConstant()) Fail("the size {} is not known until the program runs", ToString());
  return constant_;
}

std::string Size::ToString() const {
  return name_ ? *name_ : ir::ToString(SizeAccess::Unwrap(context_, *this));
}

bool operator==(const Size& a, const Size& b) {
  if (a.name_ || b.name_) return a.ToString() == b.ToString();
  return a.node_ == b.node_ && a.constant_ == b.constant_;
}

Size operator+(const Size& a, const Size& b) { return Combine(a, b, std::plus()); }
Size operator-(const Size& a, const Size& b) { return Combine(a, b, std::minus()); }
Size operator*(const Size& a, const Size& b) { return Combine(a, b, std::multiplies()); }
Size operator/(const Size& a, const Size& b) { return Combine(a, b, Quotient); }

Size operator%(const Size& a, const Size& b) {
  return Combine(a, b, [](Index x, Index y) {
    return y.range().min >= 0 && y != 0 ? x % y : x - Quotient(x, y) * y;
  });
}

Size Min(const Size& a, const Size& b) { return Combine(a, b, ir::Min); }
Size Max(const Size& a, const Size& b) { return Combine(a, b, ir::Max); }

std::ostream& operator<<(std::ostream& stream, const Size& size) {
  return stream << size.ToString();
}

}  // namespace tenfuse
