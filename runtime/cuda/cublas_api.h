#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The part of cublasLt.h that we use, so that building needs no toolkit. Each function returns 0
// for success. tests/emulator/declarations.cc checks it against the real header.
namespace tenfuse::runtime::cublas {

inline constexpr int kFloat32 = 0;
inline constexpr int kFloat64 = 1;
inline constexpr int kFloat16 = 2;
inline constexpr int kBFloat16 = 14;
inline constexpr int kComputeFloat32 = 68;  // Not TF32.
inline constexpr int kComputeFloat64 = 70;

// Attributes, with the type of each one's value.
inline constexpr int kBatchCount = 5;        // int32_t.
inline constexpr int kBatchStride = 6;       // int64_t.
inline constexpr int kTransposesFirst = 3;   // int32_t, 0 or 1. The second matrix's is next.
inline constexpr int kMostWorkspace = 1;     // uint64_t.
inline constexpr int kAlignmentOfFirst = 5;  // uint32_t. The other three matrices' are next.

struct Algorithm {
  std::array<uint64_t, 8> data;
};
struct Choice {
  Algorithm algorithm;
  size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

#define TENFUSE_CUBLAS_FUNCTIONS(X)                                                       \
  X(cublasLtCreate, void**)                                                               \
  X(cublasLtMatrixLayoutCreate, void**, int, uint64_t, uint64_t, int64_t)                 \
  X(cublasLtMatrixLayoutSetAttribute, void*, int, const void*, size_t)                    \
  X(cublasLtMatrixLayoutDestroy, void*)                                                   \
  X(cublasLtMatmulDescCreate, void**, int, int)                                           \
  X(cublasLtMatmulDescSetAttribute, void*, int, const void*, size_t)                      \
  X(cublasLtMatmulDescDestroy, void*)                                                     \
  X(cublasLtMatmulPreferenceCreate, void**)                                               \
  X(cublasLtMatmulPreferenceSetAttribute, void*, int, const void*, size_t)                \
  X(cublasLtMatmulPreferenceDestroy, void*)                                               \
  X(cublasLtMatmulAlgoGetHeuristic, void*, void*, void*, void*, void*, void*, void*, int, \
    cublas::Choice*, int*)                                                                \
  X(cublasLtMatmul, void*, void*, const void*, const void*, void*, const void*, void*,    \
    const void*, const void*, void*, void*, void*, const cublas::Algorithm*, void*, size_t, void*)

}  // namespace tenfuse::runtime::cublas
