#pragma once

#include <filesystem>

#include "frontend/paddle/model.h"

namespace tenfuse::paddle {

// The constants of a .pdiparams file, by their variables. It must hold just those declared.
std::map<std::string, Value> LoadParameters(NetBuilder& b, const std::filesystem::path& path,
                                            std::vector<Declaration> declared);

}  // namespace tenfuse::paddle
