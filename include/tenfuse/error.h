#pragma once

#include <stdexcept>

namespace tenfuse {

// A refusal of the caller's program or data. Whatever raised it stays usable.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A fault in tenfuse itself.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace tenfuse
