#pragma once

#include "hlir/program.h"

namespace tenfuse {

// A builder cannot help but nest the bodies of control flow properly, and keep their values inside
// them. The compiler counts on both, so a program from a file has to be checked.
void CheckBodies(const hlir::ProgramData& program);

}  // namespace tenfuse
