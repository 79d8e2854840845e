#include "frontend/saving/upgrades.h"

namespace tenfuse {

// Add one when an operator gains an attribute, or when a name, a meaning or the kind of an argument
// changes. A wider integer or real needs none. docs/architecture.md says how to add its fixture.
const std::vector<Upgrade>& Upgrades() {
  static const std::vector<Upgrade> upgrades = {};
  return upgrades;
}

Upgrade WithDefault(std::string name, std::string attribute, hlir::Argument value) {
  return [name = std::move(name), attribute = std::move(attribute),
          value = std::move(value)](hlir::Operation& operation) {
    if (operation.name == name) operation.attributes.try_emplace(attribute, value);
  };
}

}  // namespace tenfuse
