#include "codegen/cuda/nvrtc.h"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "codegen/cuda/nvrtc_api.h"
#include "runtime/shared_library.h"
#include "support/check.h"
#include "support/text.h"

namespace tenfuse::codegen {
namespace {

struct Nvrtc {
  static const Nvrtc& Get() {
    static const Nvrtc nvrtc;
    return nvrtc;
  }

  runtime::SharedLibrary library{
      "NVRTC, NVIDIA's run-time compiler, which `pip install 'tenfuse[cuda]'` or the CUDA toolkit "
      "installs",
      "TENFUSE_NVRTC",
      {"libnvrtc.so.13", "libnvrtc.so.12"}};
#define TENFUSE_DECLARE(name, ...) int (*name)(__VA_ARGS__) = library.Find<int(__VA_ARGS__)>(#name);
  TENFUSE_NVRTC_FUNCTIONS(TENFUSE_DECLARE)
#undef TENFUSE_DECLARE
};

void Succeed(int result) {
  if (result != 0) Fail("NVRTC failed with nvrtcResult {}", result);
}

// The number in a line of ptxas such as "Used 18 registers, 1024 bytes smem".
int64_t NumberBefore(std::string_view text, std::string_view unit) {
  const size_t end = text.find(unit);
  if (end == std::string_view::npos) return 0;
  return std::stoll(std::string(text.substr(text.find_last_not_of("0123456789", end - 1) + 1)));
}

}  // namespace

std::string Cubin::Resources(const std::string& kernel) const {
  const size_t begin = log.find("Function properties for " + kernel + "\n");
  const size_t last_line = log.find(" registers", begin);
  if (last_line == std::string::npos) return "";
  const std::string_view text =
      std::string_view(log).substr(begin, log.find('\n', last_line) - begin);
  return fmt::format("{} registers, {} bytes spilled, {} bytes of stack, {} bytes shared",
                     NumberBefore(text, " registers"), NumberBefore(text, " bytes spill stores"),
                     NumberBefore(text, " bytes stack frame"), NumberBefore(text, " bytes smem"));
}

CudaTarget GpuWith(int architecture) {
  // A thread that reports a failure takes a lock, which needs Volta's independent scheduling.
  constexpr int kOldest = 70;
  const Nvrtc& nvrtc = Nvrtc::Get();
  int count = 0;
  Succeed(nvrtc.nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  Succeed(nvrtc.nvrtcGetSupportedArchs(known.data()));
  std::erase_if(known, [](int each) { return each < kOldest; });
  if (!std::ranges::contains(known, architecture)) {
    Fail("compile: this NVRTC cannot compile for sm_{}; it has sm_{}", architecture,
         Join(known, ", sm_"));
  }
  return {architecture, runtime::BuildOf(reinterpret_cast<const void*>(nvrtc.nvrtcCompileProgram))};
}

Cubin CompileCuda(const std::string& source, const CudaTarget& target) {
  const Nvrtc& nvrtc = Nvrtc::Get();
  void* program = nullptr;
  Succeed(nvrtc.nvrtcCreateProgram(&program, source.c_str(), "tenfuse.cu", 0, nullptr, nullptr));
  const std::unique_ptr<void*, int (*)(void**)> owner(&program, nvrtc.nvrtcDestroyProgram);

  const std::string architecture = fmt::format("--gpu-architecture=sm_{}", target.architecture);
  // The graph has formed the multiply-adds that are allowed.
  const std::array options = {architecture.c_str(), "--std=c++17",
                              "--fmad=false",       "--device-as-default-execution-space",
                              "--disable-warnings", "--ptxas-options=-v"};
  const int result = nvrtc.nvrtcCompileProgram(program, options.size(), options.data());
  const auto fetch = [&](auto get_size, auto get) {
    size_t size = 0;
    Succeed(get_size(program, &size));
    std::string bytes(size, '\0');
    Succeed(get(program, bytes.data()));
    return bytes;
  };
  Cubin cubin{.log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)};
  std::erase(cubin.log, '\0');
  if (result != 0) Fail("compile: NVRTC failed with nvrtcResult {}:\n{}", result, cubin.log);
  cubin.image = fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
  return cubin;
}

}  // namespace tenfuse::codegen
