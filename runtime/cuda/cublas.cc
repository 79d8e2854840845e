#include "runtime/cuda/cublas.h"

#include <map>
#include <mutex>

#include "runtime/cuda/cublas_api.h"
#include "support/check.h"

namespace tenfuse::runtime::cuda {
namespace {

constexpr uint64_t kWorkspaceBytes = 32 << 20;  // What NVIDIA advises for Hopper.
constexpr uint32_t kAlignment = 16;

struct Cublas {
  static const Cublas& Get() {
    static const Cublas cublas;
    return cublas;
  }

  SharedLibrary library{"cuBLASLt", "TENFUSE_CUBLASLT", {"libcublasLt.so.13", "libcublasLt.so.12"}};
#define TENFUSE_DECLARE(name, ...) int (*name)(__VA_ARGS__) = library.Find<int(__VA_ARGS__)>(#name);
  TENFUSE_CUBLAS_FUNCTIONS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE
};

void Check(int status) {
  if (status != 0) Fail("cuBLASLt failed with cublasStatus_t {}", status);
}

// A handle belongs to the device that was current when it was made.
Handle HandleOn(const Queue& queue) {
  static std::mutex mutex;
  static std::map<int, Handle> handles;
  const std::scoped_lock lock(mutex);
  Handle& handle = handles[queue.device()];
  if (!handle) Check(Cublas::Get().cublasLtCreate(&handle));
  return handle;
}

int TypeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return cublas::kFloat16;
    case DType::kBFloat16: return cublas::kBFloat16;
    case DType::kFloat32: return cublas::kFloat32;
    default: return cublas::kFloat64;
  }
}

template <typename... Arguments>
Owned Make(int (*destroy)(Handle), int (*create)(Handle*, Arguments...),
           std::type_identity_t<Arguments>... arguments) {
  Handle made = nullptr;
  Check(create(&made, arguments...));
  return {made, destroy};
}

template <typename Value>
void Set(int (*set)(Handle, int, const void*, size_t), const Owned& object, int attribute,
         std::type_identity_t<Value> value) {
  Check(set(object.get(), attribute, &value, sizeof(value)));
}

}  // namespace

bool HasCublas() {
  static const bool loads = [] {
    try {
      Cublas::Get();
      return true;
    } catch (const Error&) {
      return false;
    }
  }();
  return loads;
}

void Multiply(const LibraryProduct<int64_t, void*>& product, const Queue& queue) {
  const Cublas& lt = Cublas::Get();
  const auto& [first, second, result] = product.matrices;
  const bool is_double = result.dtype == DType::kFloat64;
  const Owned operation =
      Make(lt.cublasLtMatmulDescDestroy, lt.cublasLtMatmulDescCreate,
           is_double ? cublas::kComputeFloat64 : cublas::kComputeFloat32, TypeOf(result.dtype));
  for (int i = 0; i < 2; ++i) {
    Set<int32_t>(lt.cublasLtMatmulDescSetAttribute, operation, cublas::kTransposesFirst + i,
                 product.matrices[i].transposed);
  }
  const auto layout = [&](const auto& matrix) {
    Owned made = Make(lt.cublasLtMatrixLayoutDestroy, lt.cublasLtMatrixLayoutCreate,
                      TypeOf(matrix.dtype), matrix.height, matrix.width, matrix.pitch);
    Set<int32_t>(lt.cublasLtMatrixLayoutSetAttribute, made, cublas::kBatchCount,
                 static_cast<int32_t>(product.batch));
    Set<int64_t>(lt.cublasLtMatrixLayoutSetAttribute, made, cublas::kBatchStride,
                 matrix.batch_stride);
    return made;
  };
  const Owned a = layout(first);
  const Owned b = layout(second);
  const Owned c = layout(result);

  const Owned preference =
      Make(lt.cublasLtMatmulPreferenceDestroy, lt.cublasLtMatmulPreferenceCreate);
  Set<uint64_t>(lt.cublasLtMatmulPreferenceSetAttribute, preference, cublas::kMostWorkspace,
                kWorkspaceBytes);
  for (int i = 0; i < 4; ++i)
    Set<uint32_t>(lt.cublasLtMatmulPreferenceSetAttribute, preference,
                  cublas::kAlignmentOfFirst + i, kAlignment);
  cublas::Choice choice{};
  int count = 0;
  const Handle handle = HandleOn(queue);
  Check(lt.cublasLtMatmulAlgoGetHeuristic(handle, operation.get(), a.get(), b.get(), c.get(),
                                          c.get(), preference.get(), 1, &choice, &count));
  if (count == 0)
    Fail("cuBLASLt has no kernel for a {} x {} product of {}", result.width, result.height,
         Name(first.dtype));

  const Tensor workspace =
      queue.Empty(DType::kUInt8, {static_cast<int64_t>(choice.workspace_bytes)});
  const float one_float = 1;
  const double one_double = 1;
  const double zero = 0;  // Its bytes are a float's zero too.
  Check(lt.cublasLtMatmul(
      handle, operation.get(), is_double ? static_cast<const void*>(&one_double) : &one_float,
      first.buffer, a.get(), second.buffer, b.get(), &zero, result.buffer, c.get(), result.buffer,
      c.get(), &choice.algorithm, workspace.data(), choice.workspace_bytes, queue.stream()));
}

}  // namespace tenfuse::runtime::cuda
