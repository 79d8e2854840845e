#pragma once

namespace tenfuse {

// Work of unbounded length calls this where it may throw. It usually costs a few nanoseconds.
void AllowInterrupt();

}  // namespace tenfuse
