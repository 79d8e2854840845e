#pragma once

#include <functional>

#include "hlir/program.h"

namespace tenfuse {

// Turns an operation of one format version into the same operation of the next.
using Upgrade = std::function<void(hlir::Operation&)>;

// The first leads from version 1 to version 2, so their count gives today's version.
const std::vector<Upgrade>& Upgrades();

// For an attribute that an operator gains: the value that keeps the meaning of older programs.
Upgrade WithDefault(std::string name, std::string attribute, hlir::Argument value);

}  // namespace tenfuse
