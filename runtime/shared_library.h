#pragma once

#include <string>
#include <vector>

namespace tenfuse::runtime {

// A library that is loaded when it is first needed, and stays loaded.
class SharedLibrary {
 public:
  // The environment variable, if it is set, gives the file. An Error says that `what` is missing.
  SharedLibrary(std::string what, const char* variable, std::vector<std::string> files);

  template <typename Function>
  Function* Find(const char* symbol) const {
    return reinterpret_cast<Function*>(Address(symbol));
  }

 private:
  void* Address(const char* symbol) const;

  std::string what_;
  void* handle_ = nullptr;
};

// Tells the build of the library that has this address from any other.
std::string BuildOf(const void* address);

}  // namespace tenfuse::runtime
