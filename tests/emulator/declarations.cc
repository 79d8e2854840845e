// Checks tenfuse's own declarations of NVIDIA's libraries against the toolkit's headers.
#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#include <string_view>
#include <type_traits>

#include "codegen/cuda/nvrtc_api.h"
#include "runtime/cuda/cublas_api.h"
#include "runtime/cuda/driver_api.h"

namespace {

using namespace tenfuse::runtime::cuda;
namespace cublas = tenfuse::runtime::cublas;

template <typename T>
concept Complete = requires { sizeof(T); };

// Handles are opaque pointers, device addresses are integers, and enumerations are ints.
template <typename Theirs, typename Ours>
constexpr bool IsAlike() {
  if constexpr (std::is_same_v<Ours, void*>) {
    return std::is_same_v<Theirs, CUdeviceptr> || std::is_same_v<Theirs, void*> ||
           (std::is_pointer_v<Theirs> && !Complete<std::remove_pointer_t<Theirs>>) ||
           std::is_same_v<Theirs, cublasLtMatrixLayout_t> ||
           std::is_same_v<Theirs, cublasLtMatmulDesc_t> ||
           std::is_same_v<Theirs, cublasLtMatmulPreference_t>;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return IsAlike<std::remove_const_t<std::remove_pointer_t<Theirs>>,
                   std::remove_const_t<std::remove_pointer_t<Ours>>>();
  } else if constexpr (std::is_enum_v<Theirs>) {
    return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  } else if constexpr (std::is_class_v<Theirs>) {
    return sizeof(Theirs) == sizeof(Ours) && alignof(Theirs) == alignof(Ours);
  } else {
    return std::is_same_v<Theirs, Ours>;
  }
}

template <typename Theirs, typename Ours>
constexpr bool kAgrees = false;
template <typename Result, typename... Theirs, typename... Ours>
  requires(sizeof...(Theirs) == sizeof...(Ours))
constexpr bool kAgrees<Result(Theirs...), int(Ours...)> =
    IsAlike<Result, int>() && (IsAlike<Theirs, Ours>() && ...);

#define EXPANDED(name) #name
#define CHECK_DRIVER(name, version, ...)                    \
  static_assert(kAgrees<decltype(name), int(__VA_ARGS__)>); \
  static_assert(std::string_view(EXPANDED(name)) == #name version);
#define CHECK_UNVERSIONED(name, ...) static_assert(kAgrees<decltype(name), int(__VA_ARGS__)>);
TENFUSE_DRIVER_FUNCTIONS(CHECK_DRIVER)
TENFUSE_NVRTC_FUNCTIONS(CHECK_UNVERSIONED)
TENFUSE_CUBLAS_FUNCTIONS(CHECK_UNVERSIONED)
static_assert(!kAgrees<decltype(cuMemFreeAsync), int(int, Handle)>);

static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0);
static_assert(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(kInvalidContext == CUDA_ERROR_INVALID_CONTEXT);
static_assert(kNoBinaryForGpu == CUDA_ERROR_NO_BINARY_FOR_GPU);
static_assert(kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(kPoolReleaseThreshold == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
static_assert(kNotCapturing == CU_STREAM_CAPTURE_STATUS_NONE);
static_assert(kEventWithoutTiming == CU_EVENT_DISABLE_TIMING);

static_assert(PoolProperties().allocation_type == CU_MEM_ALLOCATION_TYPE_PINNED);
static_assert(PoolProperties().handle_types == CU_MEM_HANDLE_TYPE_NONE);
static_assert(PoolProperties().location_type == CU_MEM_LOCATION_TYPE_DEVICE);
static_assert(offsetof(PoolProperties, location_type) == offsetof(CUmemPoolProps, location.type));
static_assert(offsetof(PoolProperties, device) == offsetof(CUmemPoolProps, location.id));
static_assert(offsetof(KernelNode, grid) == offsetof(CUDA_KERNEL_NODE_PARAMS, gridDimX));
static_assert(offsetof(KernelNode, block) == offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
static_assert(offsetof(KernelNode, shared_bytes) ==
              offsetof(CUDA_KERNEL_NODE_PARAMS, sharedMemBytes));
static_assert(offsetof(KernelNode, arguments) == offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));

static_assert(CUBLAS_STATUS_SUCCESS == 0 && CUBLAS_OP_N == 0 && CUBLAS_OP_T == 1);
static_assert(cublas::kFloat32 == CUDA_R_32F && cublas::kFloat64 == CUDA_R_64F);
static_assert(cublas::kFloat16 == CUDA_R_16F && cublas::kBFloat16 == CUDA_R_16BF);
static_assert(cublas::kComputeFloat32 == CUBLAS_COMPUTE_32F);
static_assert(cublas::kComputeFloat64 == CUBLAS_COMPUTE_64F);
static_assert(cublas::kBatchCount == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
static_assert(cublas::kBatchStride == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
static_assert(cublas::kTransposesFirst == CUBLASLT_MATMUL_DESC_TRANSA);
static_assert(cublas::kTransposesFirst + 1 == CUBLASLT_MATMUL_DESC_TRANSB);
static_assert(cublas::kMostWorkspace == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
static_assert(cublas::kAlignmentOfFirst == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
static_assert(cublas::kAlignmentOfFirst + 3 == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
static_assert(offsetof(cublas::Choice, workspace_bytes) ==
              offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize));

}  // namespace
