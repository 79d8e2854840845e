#pragma once

#include <variant>

#include "hlir/graph.h"

namespace tenfuse::hlir {

// Definitions that fuse with each other, as a graph that has no calls. Its inputs and outputs are
// the whole graph's buffers, which `results` keeps however the passes rename them.
struct Segment {
  Graph graph;
  std::vector<const Buffer*> results;
};

// A call with the requirements that are checked just before it.
struct CheckedCall {
  Call call;
  std::vector<Requirement> requirements;
};

using Phase = std::variant<Segment, CheckedCall>;

// Drops what no output needs, and puts the rest in an order in which it can run. A definition waits
// until a call needs it, so that it can fuse with as many others as possible.
std::vector<Phase> Split(const Graph& graph);

}  // namespace tenfuse::hlir
