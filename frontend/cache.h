#pragma once

#include "frontend/pipeline.h"

namespace tenfuse {

// What `generate` gave for this program and these settings before, in any process of this user's.
// Failing that it is called, and its result is kept if the disk allows.
Generated ThroughCache(const Program& program, const Settings& settings,
                       const std::function<Generated()>& generate);

}  // namespace tenfuse
