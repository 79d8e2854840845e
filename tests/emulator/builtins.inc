// What NVRTC gives a kernel with no header, for the host's compiler. It goes before the source.
#define __global__ inline
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static

struct Dim3 { unsigned x, y, z; };
extern "C" {
Dim3 EmulatorThreadIdx(), EmulatorBlockIdx(), EmulatorBlockDim(), EmulatorGridDim();
void EmulatorSyncThreads();
unsigned long long EmulatorShuffleXor(unsigned mask, unsigned long long value, int lanes);

#define UNARY(name) float name##f(float); double name(double);
#define BINARY(name) float name##f(float, float); double name(double, double);
UNARY(fabs) UNARY(sqrt) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(exp) UNARY(log)
UNARY(tanh) UNARY(erf) UNARY(sin) UNARY(cos) BINARY(fmod) BINARY(pow)
float fmaf(float, float, float);
double fma(double, double, double);
}

#define threadIdx EmulatorThreadIdx()
#define blockIdx EmulatorBlockIdx()
#define blockDim EmulatorBlockDim()
#define gridDim EmulatorGridDim()
#define UNCHECKED static inline __attribute__((no_sanitize("thread")))

static inline void __syncthreads() { EmulatorSyncThreads(); }
static inline void __syncwarp(unsigned mask) { EmulatorShuffleXor(mask, 0, 0); }
static inline void __threadfence() {}
template <class T> UNCHECKED T __shfl_xor_sync(unsigned mask, T value, int lanes) {
  union { unsigned long long word; T value; } both = {0};
  both.value = value;
  both.word = EmulatorShuffleXor(mask, both.word, lanes);
  return both.value;
}

template <class T> static T __shfl_sync(unsigned mask, T value, int source, int width) {
  const int lane = (threadIdx.y * blockDim.x + threadIdx.x) % 32;
  return __shfl_xor_sync(mask, value, lane ^ (lane / width * width + source % width));
}

// Only one thread runs at a time.
template <class T> UNCHECKED T atomicAdd(T* at, T value) { return (*at += value) - value; }
template <class T> static T atomicMin(T* at, T value) { const T old = *at; *at = old < value ? old : value; return old; }
template <class T> static T atomicExch(T* at, T value) { const T old = *at; *at = value; return old; }
template <class T> static T atomicMax(T* at, T value) { return atomicExch(at, *at > value ? *at : value); }
template <class T> static T atomicCAS(T* at, T expected, T value) { return atomicExch(at, *at == expected ? value : *at); }

UNCHECKED float from_f16(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
UNCHECKED unsigned short to_f16(float x) { return __builtin_bit_cast(unsigned short, _Float16(x)); }

template <class Function> struct EmulatorEntry;
template <class... Parameters> struct EmulatorEntry<void(Parameters...)> {
  static constexpr unsigned long kSizes[] = {sizeof(Parameters)..., 0};
  template <unsigned long... kPlaces> UNCHECKED void Call(void (*kernel)(Parameters...), void** arguments) {
    kernel(*(Parameters*)arguments[kPlaces]...);
  }
  UNCHECKED void Run(void (*kernel)(Parameters...), void** arguments) {
    Call<__integer_pack(sizeof...(Parameters))...>(kernel, arguments);
  }
};

// The module's only zero-initialised data is the kernel's shared memory. See Kernel::Entry.
extern "C" char __bss_start[] __attribute__((visibility("hidden"))), _end[] __attribute__((visibility("hidden")));
struct EmulatorKernel { void (*run)(void**); const unsigned long* sizes; char* shared_begin; char* shared_end; };
#define EMULATOR_EXPORT(kernel)                                                                  \
  extern "C" __attribute__((visibility("default"))) const EmulatorKernel kEntry = {             \
      +[](void** arguments) { EmulatorEntry<decltype(kernel)>::Run(kernel, arguments); },       \
      EmulatorEntry<decltype(kernel)>::kSizes, __bss_start, _end};
