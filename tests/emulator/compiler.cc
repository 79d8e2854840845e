// Stands in for NVRTC. The real one must accept each source. The "cubin" that
// comes back is the architecture and the source, which the stand-in driver compiles for the host.
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <string>
#include <vector>

namespace {

void* RealFunction(const char* name) {
  static void* const library = dlopen(REAL_NVRTC, RTLD_NOW | RTLD_LOCAL);
  return dlsym(library, name);
}
#define REAL(name) reinterpret_cast<decltype(name)*>(RealFunction(#name))

struct Program {
  std::string source;
  std::string log;
  std::string image;
};

Program& Of(nvrtcProgram program) { return *reinterpret_cast<Program*>(program); }

nvrtcResult CompileForReal(Program& program, const std::vector<const char*>& options) {
  nvrtcProgram real = nullptr;
  REAL(nvrtcCreateProgram)(&real, program.source.c_str(), "tenfuse.cu", 0, nullptr, nullptr);
  const nvrtcResult result =
      REAL(nvrtcCompileProgram)(real, static_cast<int>(options.size()), options.data());
  size_t size = 0;
  REAL(nvrtcGetProgramLogSize)(real, &size);
  program.log.resize(size);
  REAL(nvrtcGetProgramLog)(real, program.log.data());
  REAL(nvrtcDestroyProgram)(&real);
  return result;
}

nvrtcResult GiveSize(const std::string& bytes, size_t* size) {
  *size = bytes.size();
  return NVRTC_SUCCESS;
}

nvrtcResult Give(const std::string& bytes, char* to) {
  std::ranges::copy(bytes, to);
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return REAL(nvrtcGetNumSupportedArchs)(count); }
nvrtcResult nvrtcGetSupportedArchs(int* list) { return REAL(nvrtcGetSupportedArchs)(list); }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*, int,
                               const char* const*, const char* const*) {
  *program = reinterpret_cast<nvrtcProgram>(new Program{source});
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* given) {
  const std::string prefix = "--gpu-architecture=sm_";
  const std::vector<const char*> options(given, given + count);
  const std::string wanted =
      prefix.size() + *std::ranges::find_if(options, [&](const std::string& each) {
        return each.starts_with(prefix);
      });
  if (const nvrtcResult result = CompileForReal(Of(program), options)) return result;
  Of(program).image = wanted + "\n" + Of(program).source + '\0';
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return GiveSize(Of(program).log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return Give(Of(program).log, log);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return GiveSize(Of(program).image, size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  return Give(Of(program).image, cubin);
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete &Of(*program);
  return NVRTC_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
