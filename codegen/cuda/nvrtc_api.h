#pragma once

#include <cstddef>

// The part of nvrtc.h that we use, so that building needs no toolkit. Each returns 0 for success.
// tests/emulator/declarations.cc checks it against the real header.
#define TENFUSE_NVRTC_FUNCTIONS(X)                                                 \
  X(nvrtcGetNumSupportedArchs, int*)                                               \
  X(nvrtcGetSupportedArchs, int*)                                                  \
  X(nvrtcCreateProgram, void**, const char*, const char*, int, const char* const*, \
    const char* const*)                                                            \
  X(nvrtcCompileProgram, void*, int, const char* const*)                           \
  X(nvrtcGetProgramLogSize, void*, size_t*)                                        \
  X(nvrtcGetProgramLog, void*, char*)                                              \
  X(nvrtcGetCUBINSize, void*, size_t*)                                             \
  X(nvrtcGetCUBIN, void*, char*)                                                   \
  X(nvrtcDestroyProgram, void**)
