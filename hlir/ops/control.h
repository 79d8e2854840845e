#pragma once

#include "hlir/operator.h"

// A body of control flow lies in the program between operations that mark it. Each marker's first
// result is a token, which the next marker takes as its first operand:
//
//   cond(stage 0: predicate)   ...   cond(1: token, results)   ...   cond(2: token, both results)
//   while_loop(0: values) -> values in the loop   ...   while_loop(1: token, predicate)   ...
//   while_loop(2: token, first token, values in the loop, next values) -> results
namespace tenfuse::hlir {

// What is known of a value that is either a or b. The sizes that `is_local` become kVaries.
// `user` names the operator in errors.
Value Either(std::string_view user, const Value& a, const Value& b,
             const std::function<bool(Index)>& is_local);

}  // namespace tenfuse::hlir
