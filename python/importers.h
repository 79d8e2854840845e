#pragma once

#include <nanobind/nanobind.h>

namespace tenfuse::python {

// `error` is the class of tenfuse.Error.
void BindImporters(nanobind::module_& module, nanobind::handle error);

}  // namespace tenfuse::python
