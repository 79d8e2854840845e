#pragma once

#include <unordered_map>

#include "frontend/paddle/model.h"

namespace tenfuse::paddle {

// What the scopes of one model share.
struct Import {
  const Model& model;
  NetBuilder b;
  int64_t operation_count = 0;
};

// The variables of one run of a block, whose operations it translates in order. Writing to a
// variable of an outer scope only hides it.
class Scope {
 public:
  explicit Scope(Import& import, const Scope* outer = nullptr) : import_(import), outer_(outer) {}

  Scope Nested() const { return Scope(import_, this); }
  Format format() const { return import_.model.format; }
  NetBuilder& builder() const { return import_.b; }

  void Bind(const std::string& name, Value value);
  // Null if it has not been written.
  const Value* Find(const std::string& name) const;
  const Value& Get(const std::string& name) const;
  void Run(const Block& block);

 private:
  void Translate(const Operation& operation);

  Import& import_;
  const Scope* outer_;
  std::unordered_map<std::string, Value> values_;
};

// How errors name an operation.
std::string LabelOf(const Operation& operation);

}  // namespace tenfuse::paddle
