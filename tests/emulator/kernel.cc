#include "kernel.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>

namespace emulator {
namespace {

// The sanitizers only instrument. Their hooks are ours, in accesses.cc.
void Compile(const std::string& source, const std::string& library) {
  const std::array<const char*, 24> command = {
      HOST_COMPILER,
      "-std=c++17",
      "-O0",
      "-w",
      "-pipe",
      "-shared",
      "-fPIC",
      "-nostdlib",
      "-fvisibility=hidden",
      "-fno-exceptions",
      "-ffp-contract=off",
      "-fsanitize=thread,bounds,alignment,signed-integer-overflow,integer-divide-by-zero,shift-"
      "exponent,float-cast-overflow",
      "--param=tsan-instrument-func-entry-exit=0",
      "-include",
      BUILTINS,
      source.c_str(),
      EMULATOR,
      "-lgcc",
      "-o",
      library.c_str()};
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, command[0], nullptr, nullptr, const_cast<char**>(command.data()),
                  environ) == 0)
    waitpid(child, &status, 0);
  if (status != 0) throw std::runtime_error("the host's compiler refused " + source);
}

Kernel Build(const std::string& source, const std::string& name) {
  std::string folder = std::filesystem::temp_directory_path() / "tenfuse-emulator-XXXXXX";
  if (!mkdtemp(folder.data())) throw std::runtime_error("cannot make " + folder);
  std::ofstream(folder + "/kernel.cc") << source << "\nEMULATOR_EXPORT(" << name << ")\n";
  Compile(folder + "/kernel.cc", folder + "/kernel.so");
  void* library = dlopen((folder + "/kernel.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  std::filesystem::remove_all(folder);
  if (!library) throw std::runtime_error(dlerror());

  const size_t end = source.find(fmt::format(") {}(", name));
  const unsigned most_threads =
      end == std::string::npos ? 1024 : std::stoi(source.substr(source.rfind('(', end) + 1));
  return {*static_cast<const Kernel::Entry*>(dlsym(library, "kEntry")), most_threads};
}

}  // namespace

const Kernel& Kernel::Get(const std::string& source, const std::string& name) {
  static std::map<std::string, Kernel> built;
  const auto found = built.find(name + source);
  return found != built.end() ? found->second : built[name + source] = Build(source, name);
}

}  // namespace emulator
