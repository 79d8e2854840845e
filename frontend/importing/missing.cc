#include "frontend/importing/missing.h"

#include "support/check.h"
#include "support/text.h"

namespace tenfuse::importing {

void RefuseMissing(const std::map<std::string, Names>& missing) {
  if (missing.empty()) return;
  Fail("the model has operators that are not supported: {}",
       Join(missing, ", ", [](const auto& entry) {
         const auto& [op, nodes] = entry;
         const std::string others =
             nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
         return fmt::format("{} (node '{}'{})", op, nodes[0], others);
       }));
}

}  // namespace tenfuse::importing
