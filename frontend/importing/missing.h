#pragma once

#include "frontend/importing/value.h"

namespace tenfuse::importing {

// Throws one error for all the operators that we lack, if any. Each maps to the nodes that use it.
void RefuseMissing(const std::map<std::string, Names>& missing);

}  // namespace tenfuse::importing
