// A stand-in for cuBLASLt, with the rules that its manual gives.
#include <cublasLt.h>

#include <bit>
#include <cstring>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "controls.h"
#include "devices.h"
#include "memory.h"

using namespace emulator;

namespace {

constexpr size_t kWorkspaceBytes = 1024;

// A descriptor. Each attribute has the size that the manual gives it.
struct Attributes {
  std::map<int, std::pair<int64_t, size_t>> values;

  int64_t operator[](int attribute) const { return values.at(attribute).first; }
};

struct Matrix : Attributes {
  cudaDataType type;
  int64_t rows;
  int64_t columns;
  int64_t pitch;

  int64_t ElementBytes() const { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }
  int64_t Offset(int64_t batch, int64_t row, int64_t column) const {
    return batch * (*this)[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] + column * pitch + row;
  }
  void RequireAllocated(const void* data) const {
    const int64_t last =
        Offset((*this)[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] - 1, rows - 1, columns - 1);
    Require(IsAllocated(data, (last + 1) * ElementBytes()), "a matrix is out of range",
            CUDA_ERROR_LAUNCH_FAILED);
  }
  // Of one in the batch: row-major, and transposed if asked.
  std::vector<double> Read(const void* data, int64_t batch, bool transposed) const {
    std::vector<double> elements(rows * columns);
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int64_t at =
          transposed ? Offset(batch, i % rows, i / rows) : Offset(batch, i / columns, i % columns);
      switch (type) {
        case CUDA_R_64F: elements[i] = static_cast<const double*>(data)[at]; break;
        case CUDA_R_32F: elements[i] = static_cast<const float*>(data)[at]; break;
        case CUDA_R_16F: elements[i] = __half2float(static_cast<const __half*>(data)[at]); break;
        default:
          elements[i] =
              std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(data)[at]} << 16);
      }
    }
    return elements;
  }
};

template <typename Handle, typename Object>
cublasStatus_t New(Handle* handle, Object object) {
  *handle = reinterpret_cast<Handle>(new Object(std::move(object)));
  return CUBLAS_STATUS_SUCCESS;
}
template <typename Object>
cublasStatus_t Delete(void* handle) {
  delete static_cast<Object*>(handle);
  return CUBLAS_STATUS_SUCCESS;
}
const Matrix& MatrixOf(void* handle) { return *static_cast<Matrix*>(handle); }
const Attributes& AttributesOf(void* handle) { return *static_cast<Attributes*>(handle); }

cublasStatus_t Set(void* handle, int attribute, const void* value, size_t bytes) {
  auto& [number, size] = static_cast<Attributes*>(handle)->values[attribute];
  if (bytes != size) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&number, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = reinterpret_cast<cublasLtHandle_t>(&Device::Current());
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t pitch) {
  if (std::cmp_less(pitch, rows)) return CUBLAS_STATUS_INVALID_VALUE;
  const Attributes defaults{{{CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, {1, 4}},
                             {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, {0, 8}}}};
  return New(layout, Matrix{defaults, type, static_cast<int64_t>(rows),
                            static_cast<int64_t>(columns), pitch});
}
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* value, size_t bytes) {
  return Set(layout, attribute, value, bytes);
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return Delete<Matrix>(layout);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
  if (compute != (scale == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  return New(operation, Attributes{{{CUBLASLT_MATMUL_DESC_SCALE_TYPE, {scale, 4}},
                                    {CUBLASLT_MATMUL_DESC_TRANSA, {CUBLAS_OP_N, 4}},
                                    {CUBLASLT_MATMUL_DESC_TRANSB, {CUBLAS_OP_N, 4}}}});
}
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  return Set(operation, attribute, value, bytes);
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return Delete<Attributes>(operation);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  Attributes defaults{{{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, {0, 8}}}};
  for (int i = 0; i < 4; ++i)
    defaults.values[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i] = {256, 4};
  return New(preference, defaults);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  return Set(preference, attribute, value, bytes);
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return Delete<Attributes>(preference);
}

// The algorithm takes all the alignment that it is promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t handle, int,
                                              cublasLtMatmulHeuristicResult_t* choices,
                                              int* count) {
  const Attributes& preference = AttributesOf(handle);
  for (int i = 0; i < 4; ++i)
    choices->algo.data[i] = preference[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i];
  choices->workspaceSize = kWorkspaceBytes;
  *count =
      std::cmp_less_equal(kWorkspaceBytes, preference[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES]);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor,
                              const void* alpha, const void* first,
                              cublasLtMatrixLayout_t first_layout, const void* second,
                              cublasLtMatrixLayout_t second_layout, const void* beta,
                              const void* addend, cublasLtMatrixLayout_t, void* result,
                              cublasLtMatrixLayout_t result_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const CUresult status = Call([&] {
    const Attributes& operation = AttributesOf(descriptor);
    const bool turn_a = operation[CUBLASLT_MATMUL_DESC_TRANSA] == CUBLAS_OP_T;
    const bool turn_b = operation[CUBLASLT_MATMUL_DESC_TRANSB] == CUBLAS_OP_T;
    const Matrix a = MatrixOf(first_layout);
    const Matrix b = MatrixOf(second_layout);
    const Matrix d = MatrixOf(result_layout);
    const int64_t terms = turn_a ? a.rows : a.columns;
    const bool is_double = d.type == CUDA_R_64F;
    const auto scalar = [&](const void* x) {
      return is_double ? *static_cast<const double*>(x) : *static_cast<const float*>(x);
    };
    Require(reinterpret_cast<Device*>(handle) == &Device::Current(),
            "the handle is of another device");
    Require(d.rows == (turn_a ? a.columns : a.rows) && d.columns == (turn_b ? b.rows : b.columns) &&
                terms == (turn_b ? b.columns : b.rows),
            "the shapes differ");
    Require(a.type == b.type && is_double == (a.type == CUDA_R_64F) &&
                d.type == operation[CUBLASLT_MATMUL_DESC_SCALE_TYPE],
            "the types are not supported");
    Require(scalar(alpha) == 1 && scalar(beta) == 0 && workspace_bytes >= kWorkspaceBytes,
            "the call is not emulated");
    const uint64_t* alignment = algorithm->data;
    for (const void* data : {first, second, addend, static_cast<const void*>(result)})
      Require(reinterpret_cast<uintptr_t>(data) % *alignment++ == 0, "a matrix is misaligned");

    ++controls.library_products;
    Device::Current()[stream].Give([=] {
      a.RequireAllocated(first);
      b.RequireAllocated(second);
      d.RequireAllocated(result);
      Require(IsAllocated(workspace, workspace_bytes), "the workspace is gone",
              CUDA_ERROR_LAUNCH_FAILED);
      for (int64_t batch = 0; batch < d[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT]; ++batch) {
        const std::vector<double> rows = a.Read(first, batch, turn_a);
        const std::vector<double> columns = b.Read(second, batch, !turn_b);
        for (int64_t i = 0; i < d.rows * d.columns; ++i) {
          const double* row = &rows[i % d.rows * terms];
          const double sum =
              std::inner_product(row, row + terms, &columns[i / d.rows * terms], 0.0);
          const int64_t at = d.Offset(batch, i % d.rows, i / d.rows);
          if (is_double) {
            static_cast<double*>(result)[at] = sum;
          } else {
            static_cast<float*>(result)[at] = static_cast<float>(sum);
          }
        }
      }
    });
  });
  return status == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}
