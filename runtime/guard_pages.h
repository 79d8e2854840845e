#pragma once

#include <cstdint>

// Sanitizers do not see generated code, but the processor sees a page that cannot be touched. With
// TENFUSE_GUARD_PAGES set to "start" or "end", each block of memory has one right against that side
// of it, and another within a page of its other side.
namespace tenfuse::runtime {

bool GuardsPages();

// Null if there is no memory.
char* MapGuarded(int64_t bytes);
void UnmapGuarded(char* data, int64_t bytes);

}  // namespace tenfuse::runtime
