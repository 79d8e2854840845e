#pragma once

#include <deque>
#include <string>
#include <unordered_set>
#include <vector>

#include "ir/index.h"

namespace tenfuse::ir {

// Who sees a buffer. All but global ones are declared inside a kernel.
enum class Scope : uint8_t {
  kGlobal,
  kThread,
  kBlock,  // The threads of one GPU block: shared memory.
};

// A row-major array that expressions read and statements write.
struct Buffer {
  int id = 0;
  std::string name;
  DType dtype = DType::kFloat32;
  Indices shape;
  Scope scope = Scope::kGlobal;
  Context* context = nullptr;

  bool IsLocal() const { return scope != Scope::kGlobal; }
};

// Owns the expressions of one program or one compilation. Not thread-safe, but what it has handed
// out never changes, so other threads may read that.
class Context {
 public:
  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Node* Intern(Node node);

  Index Symbol(const std::string& name);
  const Indices& symbols() const { return symbols_; }
  int NumberOf(Index symbol) const {
    return static_cast<int>(std::ranges::find(symbols_, symbol) - symbols_.begin());
  }
  // The variable that every tensor uses for its axis at this position, so that equal definitions
  // are equal nodes.
  Index Axis(size_t position, Index extent) { return Var(static_cast<int>(position), extent); }
  Index NewVar(Index extent) { return Var(next_var_++, extent); }
  Index Var(int id, Index extent);

  const Buffer* NewBuffer(std::string name, DType dtype, Indices shape,
                          Scope scope = Scope::kGlobal);

  int NextTensorNumber() { return tensor_count_++; }

  // The text of a failed run-time check, with blanks for its two values.
  int AddMessage(const std::string& message);
  const std::vector<std::string>& messages() const { return messages_; }

  static constexpr int kFirstNewVar = 1 << 10;

 private:
  struct Hash {
    size_t operator()(const Node* node) const;
  };
  struct Equal {
    bool operator()(const Node* a, const Node* b) const;
  };

  std::deque<Node> nodes_;
  std::unordered_set<const Node*, Hash, Equal> interned_;
  std::deque<Buffer> buffers_;
  std::vector<Index> symbols_;
  std::vector<std::string> messages_;
  int next_var_ = kFirstNewVar;
  int tensor_count_ = 0;
  uint8_t lookups_ = 0;
};

// A symbol keeps its name in a buffer of its own, which is never accessed.
inline const std::string& SymbolName(const Node* symbol) { return symbol->buffer->name; }

}  // namespace tenfuse::ir
