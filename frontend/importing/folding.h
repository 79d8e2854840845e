#pragma once

#include "frontend/importing/value.h"

namespace tenfuse::importing {

// How the results of an operator can be known when importing.
enum class Folding : uint8_t {
  kNever,
  kComputes,  // From small constants, or by the arithmetic of sizes.
  kMoves,     // Likewise, and it only rearranges its first input, which may so hold sizes.
  kJoins,     // The same, of a list of inputs.
};

// An operator that has been translated, and can be again with other inputs.
struct Foldable {
  Folding folding;
  std::function<Results(NetBuilder, Inputs)> translate;
  Inputs inputs;
  size_t moved_inputs;     // How many come first that it rearranges.
  std::string arithmetic;  // What it does to sizes, as folding.cc names it.
};

// A Foldable's `translate`, from an importer's own. Both arguments must outlive it.
template <typename Translator, typename Node>
auto Retranslation(const Translator& translate, const Node& node) {
  return [&](NetBuilder b, Inputs inputs) {
    Node copy = node;
    copy.b = std::move(b);
    copy.inputs = std::move(inputs);
    return translate(copy);
  };
}

// Works out the elements of an operator's small results, if those of its inputs are known. This is
// what turns a model's computations on shapes into size expressions.
void Fold(const Foldable& op, Values& results);

}  // namespace tenfuse::importing
