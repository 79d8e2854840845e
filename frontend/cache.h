#pragma once

#include "frontend/pipeline.h"

namespace tenfuse {

// What `make` gave for this program, these settings and this question before, in any process of
// this user's. Failing that it is called, and its result is kept if the disk allows.
template <typename Answer>
Answer ThroughCache(const Program& program, const Settings& settings, const std::string& question,
                    const std::function<Answer()>& make);

}  // namespace tenfuse
