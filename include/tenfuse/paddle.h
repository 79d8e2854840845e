#pragma once

#include <tenfuse/program.h>

#include <filesystem>

namespace tenfuse {

// The program that `paddle.jit.save` wrote under this prefix: its .json or .pdmodel file, with the
// parameters in its .pdiparams. docs/paddle.md lists what is refused.
Program FromPaddle(const std::filesystem::path& path_prefix);

}  // namespace tenfuse
