#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>

#include "casters.h"

namespace tenfuse::python {

// Binds operators, and lists them for scripts/write_reference.py, which makes the manual's
// reference from their docstrings.
class Reference {
 public:
  explicit Reference(nb::class_<NetBuilder>& builder) : builder_(builder) {
    builder.attr("_sections") = sections_;
  }

  void Section(const char* title, const char* introduction = "") {
    names_ = nb::list();
    sections_.append(nb::make_tuple(title, introduction, names_));
  }

  template <typename Function, typename... Parameters>
  Reference& Add(const char* name, Function function, const char* text,
                 const Parameters&... parameters) {
    builder_.def(name, function, parameters..., text);
    names_.append(name);
    return *this;
  }

  Reference& Alias(const char* name, const char* original) {
    builder_.attr(name) = builder_.attr(original);
    names_.append(name);
    return *this;
  }

 private:
  nb::class_<NetBuilder>& builder_;
  nb::list sections_;
  nb::list names_;
};

void BindOperators(Reference& reference);

}  // namespace tenfuse::python
