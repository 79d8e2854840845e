#pragma once

namespace tenfuse {

// Compiling, importing, interpreting and loops call `check` about every 20 ms, on whichever threads
// do the work. If it throws, the work is given up and the exception passes to the caller. There is
// one for the process, and null removes it.
void SetInterruptCheck(void (*check)());

}  // namespace tenfuse
