#include "codegen/cuda/prelude.h"

namespace tenfuse::codegen {

std::string_view CudaPrelude() {
  return R"(typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef u16 f16;  // The 16-bit floats are held as bits, and computed on as float.
typedef u16 bf16;

#define HELPER static __device__ __forceinline__

template <class To, class From> HELPER To bits(From value) {
  union { From from; To to; } both = {value};
  return both.to;
}
#define INF bits<float>(0x7f800000u)

#ifdef __CUDA_ARCH__
HELPER float from_f16(f16 x) { float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
HELPER f16 to_f16(float x) { f16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
#endif

template <class T> HELPER T larger(T a, T b) { return a > b ? a : b; }
template <class T> HELPER T smaller(T a, T b) { return a < b ? a : b; }

// As in IEEE 754: NaN wins, and +0 is above -0.
template <class Bits, class T> HELPER T maximum(T a, T b) {
  return a == b ? bits<T>(bits<Bits>(a) & bits<Bits>(b)) : a > b || a != a ? a : b;
}
template <class Bits, class T> HELPER T minimum(T a, T b) {
  return a == b ? bits<T>(bits<Bits>(a) | bits<Bits>(b)) : a < b || a != a ? a : b;
}

// Integers wrap, and nothing traps.
template <class T> HELPER T add(T a, T b) { return T(u64(a) + u64(b)); }
template <class T> HELPER T subtract(T a, T b) { return T(u64(a) - u64(b)); }
template <class T> HELPER T multiply(T a, T b) { return T(u64(a) * u64(b)); }
template <class T> HELPER T negate(T a) { return T(0 - u64(a)); }
template <class T> HELPER bool is_negative(T a) { return a < T(1) && a != T(0); }
template <class T> HELPER T absolute(T a) { return is_negative(a) ? negate(a) : a; }
template <class T> HELPER T divide(T a, T b) {
  return b == 0 ? a : is_negative(b) && b == T(-1) ? negate(a) : T(a / b);
}
template <class T> HELPER T rem(T a, T b) {
  return b == 0 || (is_negative(b) && b == T(-1)) ? T(0) : T(a % b);
}
template <class T> HELPER T shift_left(T a, T count) {
  return u64(count) < 8 * sizeof(T) ? T(u64(a) << count) : T(0);
}
template <class T> HELPER T shift_right(T a, T count) {
  return u64(count) < 8 * sizeof(T) ? T(a >> count) : is_negative(a) ? T(-1) : T(0);
}
template <class T, class Real> HELPER T to_integer(Real x, T least, T most) {
  return x != x ? T(0) : x <= Real(least) ? least : x >= Real(most) ? most : T(x);
}

// The divisor is positive.
template <class T> HELPER T floor_quotient(T a, T b) { return a / b - (a % b < 0); }
template <class T> HELPER T floor_remainder(T a, T b) { return a % b + (a % b < 0 ? b : 0); }

// Consecutive elements that move together, up to 128 bits at a time.
template <int N, class T> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack { T lanes[N]; };
template <int N, class T> HELPER void load_pack(T* to, const T* from) {
  const Pack<N, T> pack = *(const Pack<N, T>*)from;
#pragma unroll
  for (int i = 0; i < N; ++i) to[i] = pack.lanes[i];
}
template <int N, class T> HELPER void store_pack(T* to, const T* from) {
  Pack<N, T> pack;
#pragma unroll
  for (int i = 0; i < N; ++i) pack.lanes[i] = from[i];
  *(Pack<N, T>*)to = pack;
}

template <class T> HELPER T* exchange() {
  __shared__ T slots[256];
  return slots;
}

// A team along x is part of one warp, or else the whole block.
template <class Size> HELPER u32 team_mask(Size size) {
  return size >= 32 ? ~0u : ((1u << size) - 1) << (threadIdx.y * size % 32);
}
template <class Size> HELPER void barrier_x(Size size) {
  if (size > 32) __syncthreads(); else __syncwarp(team_mask(size));
}

template <class T> HELPER T shuffle(T value, int source) {
  return T(__shfl_sync(team_mask(blockDim.x), value, source, blockDim.x));
}

// Every member gets the result. The order of the terms depends on the team's size alone.
template <class T, class Combine> HELPER T combine_x(T value, int size, Combine combine) {
  const u32 mask = team_mask(size);
  for (int step = smaller(size, 32) / 2; step > 0; step /= 2)
    value = combine(value, T(__shfl_xor_sync(mask, value, step)));
  if (size <= 32) return value;
  if (threadIdx.x % 32 == 0) exchange<T>()[threadIdx.x / 32] = value;
  __syncthreads();
  value = exchange<T>()[threadIdx.x & (size / 32 - 1)];
  __syncthreads();
  for (int step = size / 64; step > 0; step /= 2)
    value = combine(value, T(__shfl_xor_sync(mask, value, step)));
  return value;
}
template <class T, class Combine> HELPER T combine_y(T value, int size, Combine combine) {
  for (int step = size / 2; step > 0; step /= 2) {
    exchange<T>()[threadIdx.y * blockDim.x + threadIdx.x] = value;
    __syncthreads();
    value = combine(value, exchange<T>()[(threadIdx.y ^ step) * blockDim.x + threadIdx.x]);
    __syncthreads();
  }
  return value;
}

// Of all failed checks, that of the earliest step, operator and thread is kept.
struct Failure { i64 message, shown, bound; u64 rank; int lock; };
template <class T>
static __device__ __noinline__ T fail(Failure* to, int step, int message, i64 shown, i64 bound) {
  const u64 thread = (u64(blockIdx.x) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const u64 rank = ~(u64(smaller(step, 0x3ffe)) << 50 | u64(smaller(message, 0x3ff)) << 40 | thread);
  if (atomicMax(&to->rank, rank) >= rank) return 0;
  while (atomicCAS(&to->lock, 0, 1) != 0) {}
  __threadfence();
  volatile Failure* record = to;
  if (atomicMax(&to->rank, rank) == rank) {
    record->message = message;
    record->shown = shown;
    record->bound = bound;
  }
  __threadfence();
  atomicExch(&to->lock, 0);
  return 0;
}
)";
}

std::string_view StridedCopySource() {
  return R"(typedef long long i64;
struct Copy { char* to; const char* from; i64 count, bytes, rank, shape[32], to_strides[32], from_strides[32]; };

extern "C" __global__ void strided_copy(const __grid_constant__ Copy copy) {
  const i64 threads = i64(gridDim.x) * blockDim.x;
  for (i64 i = i64(blockIdx.x) * blockDim.x + threadIdx.x; i < copy.count; i += threads) {
    char* to = copy.to;
    const char* from = copy.from;
    for (i64 axis = copy.rank - 1, rest = i; axis >= 0; rest /= copy.shape[axis--]) {
      to += rest % copy.shape[axis] * copy.to_strides[axis];
      from += rest % copy.shape[axis] * copy.from_strides[axis];
    }
    if (copy.bytes == 1) *to = *from;
    if (copy.bytes == 2) *(short*)to = *(const short*)from;
    if (copy.bytes == 4) *(int*)to = *(const int*)from;
    if (copy.bytes == 8) *(i64*)to = *(const i64*)from;
  }
}
)";
}

}  // namespace tenfuse::codegen
