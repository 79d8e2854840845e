#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace tenfuse::runtime {

struct CodeSymbol {
  std::string name;
  void* address;
  size_t bytes;
};

// While it lives, debuggers know the names of a loaded object file's functions. So does perf.
class Announcement {
 public:
  // As GDB's JIT interface lays it out.
  struct Entry {
    Entry* next;
    Entry* previous;
    const char* object;
    uint64_t bytes;
  };

  Announcement(std::string object, std::span<const CodeSymbol> functions);
  ~Announcement();
  Announcement(const Announcement&) = delete;
  Announcement& operator=(const Announcement&) = delete;

 private:
  std::string object_;
  Entry entry_;
};

}  // namespace tenfuse::runtime
