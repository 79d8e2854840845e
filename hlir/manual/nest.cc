#include "hlir/manual/nest.h"

#include <iterator>
#include <map>
#include <sstream>
#include <utility>

#include "hlir/lower.h"
#include "hlir/manual/region.h"
#include "ir/polyhedral.h"
#include "ir/schedule.h"
#include "support/check.h"
#include "support/text.h"

namespace tenfuse::hlir {
namespace {

using ir::Carries;
using ir::Mapping;
using ir::Stmt;
using Loop = ManualNest::Loop;

constexpr int64_t kMostUnrolled = 256;
constexpr int64_t kMostThreads = 512;
constexpr int64_t kTermsPerBlock = 512;  // It bounds the error of a running float32 sum.

class Applier {
 public:
  explicit Applier(const Definition& definition) : definition_(definition) {
    ir::Context& context = *definition.buffer->context;
    Indices vars;
    for (const Index extent : definition.Extents()) {
      vars.push_back(context.NewVar(extent));
      nest_.loops.push_back({.var = vars.back(), .reduces = vars.size() > definition.rank()});
    }
    const Expr target = ir::Load(definition.buffer, std::span(vars).first(definition.rank()));
    const Expr value = Substitute(definition.body, definition.Axes(), vars);
    nest_.statement = definition.IsReduction() ? Accumulate(definition.combine, target, value)
                                               : Store(target, value);
  }

  void Take(const ManualStep& step) {
    const auto is = [&](std::string_view name, size_t words) {
      return step.name == name && step.words.size() == words;
    };
    if (step.name == "loops") return Name(step.words);
    if (step.name == "reorder") return Reorder(step.words);
    if (step.words.empty()) Fail("it names no loop");
    const size_t depth = Depth(step.words[0]);
    if (is("split", 4))
      return Split(depth, std::strtoll(step.words[3].c_str(), nullptr, 10), step.words[1],
                   step.words[2]);
    if (is("fuse", 3)) return Fuse(depth, Depth(step.words[1]), step.words[2]);
    if (is("compute_at", 1) || is("cache", 1))
      return nest_.loops[depth].staged.push_back(definition_.schedule->staged[staged_++]);
    static const std::map<std::string, Mapping> mappings = {
        {"vectorize", Mapping::kVector},      {"unroll", Mapping::kUnrolled},
        {"parallel", Mapping::kParallel},     {"bind block", Mapping::kBlock},
        {"bind thread.y", Mapping::kThreadY}, {"bind thread.x", Mapping::kThreadX}};
    const auto found = mappings.find(is("bind", 2) ? "bind " + step.words[1] : step.name);
    if (found == mappings.end()) Fail("a loop binds to block, thread.y or thread.x");
    Map(depth, found->second);
  }

  ManualNest Finish() {
    RequireOrder();
    if (definition_.IsReduction()) PlaceSums();
    return std::move(nest_);
  }

 private:
  size_t Depth(const std::string& name) const {
    const auto found = std::ranges::find(nest_.loops, name, &Loop::name);
    if (found == nest_.loops.end())
      Fail("there is no loop '{}'; the loops are {}", name,
           Join(nest_.loops, ", ", [](const Loop& each) { return each.name; }));
    return found - nest_.loops.begin();
  }

  void RequireUnique() const {
    for (const Loop& loop : nest_.loops) {
      if (!loop.name.empty() && std::ranges::count(nest_.loops, loop.name, &Loop::name) > 1)
        Fail("two loops would be named '{}'", loop.name);
    }
  }

  static void RequireUnused(const Loop& loop) {
    if (loop.mapping != Mapping::kSerial || !loop.staged.empty())
      Fail("an earlier step has already said how loop '{}' runs", loop.name);
  }

  // With `known` false, a primitive has to ask isl about the dependences.
  Stmt From(size_t depth, bool known = true) const {
    if (depth == nest_.loops.size()) return nest_.statement;
    const Loop& loop = nest_.loops[depth];
    const Carries carries = loop.reduces ? Carries::kAccumulation : Carries::kNothing;
    return For(loop.var, known ? carries : Carries::kUnknown, {From(depth + 1, known)});
  }

  // `loops` already has an entry for each of the changed nest's.
  void Adopt(size_t depth, const Stmt& changed) {
    const std::vector<const Stmt*> nest = PerfectNest(changed);
    for (const Stmt* each : nest) nest_.loops[depth++].var = each->var;
    nest_.statement = nest.back()->body[0];
    RequireUnique();
  }

  void Name(const std::vector<std::string>& names) {
    if (names.size() != nest_.loops.size()) {
      Fail("it must name {} loops: {} for the result's axes, and {} for its reduction",
           nest_.loops.size(), definition_.rank(), definition_.reduce_extents.size());
    }
    for (size_t i = 0; i < names.size(); ++i) nest_.loops[i].name = names[i];
    RequireUnique();
  }

  void Split(size_t depth, int64_t factor, const std::string& outer, const std::string& inner) {
    RequireUnused(nest_.loops[depth]);
    if (factor < 1 || factor > kMostFactor) Fail("the factor must be in [1, 2^24]");
    nest_.loops[depth].name = inner;
    AddOuter(depth, factor, outer);
  }

  void AddOuter(size_t depth, int64_t factor, const std::string& name) {
    const Stmt split = ir::Split(From(depth), factor);
    nest_.loops.insert(nest_.loops.begin() + std::ptrdiff_t(depth),
                       {.name = name, .reduces = nest_.loops[depth].reduces});
    Adopt(depth, split);
  }

  void Fuse(size_t outer, size_t inner, const std::string& name) {
    if (inner != outer + 1) Fail("the second loop must be directly inside the first");
    if (nest_.loops[outer].reduces != nest_.loops[inner].reduces)
      Fail("one loop is over results and the other over terms");
    RequireUnused(nest_.loops[outer]);
    RequireUnused(nest_.loops[inner]);
    if (!nest_.loops[inner].var.extent().IsSize())
      Fail("the inner loop's length varies, as its split is uneven");
    const Stmt fused = ir::Fuse(From(outer));
    nest_.loops.erase(nest_.loops.begin() + std::ptrdiff_t(inner));
    nest_.loops[outer].name = name;
    Adopt(outer, fused);
  }

  void Reorder(const std::vector<std::string>& names) {
    std::vector<size_t> places;
    places.reserve(names.size());
    for (const std::string& name : names) places.push_back(Depth(name));
    std::ranges::sort(places);
    if (std::ranges::adjacent_find(places) != places.end()) Fail("it lists a loop twice");
    std::vector<Loop> loops = nest_.loops;
    for (size_t i = 0; i < names.size(); ++i) loops[places[i]] = nest_.loops[Depth(names[i])];
    Indices order;
    for (const Loop& loop : loops) {
      for (const Loop& inside : std::span(loops).subspan(order.size())) {
        if (loop.var.extent().Uses(inside.var))
          Fail("the length of '{}' depends on '{}', which must stay outside it", loop.name,
               inside.name);
      }
      order.push_back(loop.var);
    }
    if (order.empty()) return;
    const Stmt reordered = ir::Reorder(From(0), order);
    nest_.loops = std::move(loops);
    Adopt(0, reordered);
  }

  void Map(size_t depth, Mapping mapping) {
    Loop& loop = nest_.loops[depth];
    if (loop.mapping != Mapping::kSerial)
      Fail("an earlier step has already said how loop '{}' runs", loop.name);
    const bool is_single = mapping == Mapping::kVector || mapping >= Mapping::kThreadY;
    if (is_single && std::ranges::contains(nest_.loops, mapping, &Loop::mapping))
      Fail("another loop already runs that way; fuse the two first");
    loop.mapping = mapping;
    if (loop.reduces && (loop.IsTask() || loop.IsThread())) {
      if (const auto broken = BrokenByMapping(From(depth, false), Mapping::kParallel))
        Fail("it would break a dependence: {}", *broken);
      Fail("the terms of one result cannot run side by side");
    }
    const auto require_at_most = [&](int64_t most, std::string_view what, auto is_alike) {
      double trips = 1;
      for (const Loop& each : nest_.loops) {
        if (is_alike(each)) trips *= static_cast<double>(MostTrips(each.var).range().max);
      }
      if (trips > static_cast<double>(most))
        Fail("{} can take {} iterations at most; split the loop first", what, most);
    };
    require_at_most(kMostUnrolled, "unrolled loops",
                    [](const Loop& each) { return each.mapping == Mapping::kUnrolled; });
    require_at_most(kMostThreads, "a block's threads",
                    [](const Loop& each) { return each.IsThread(); });
  }

  void RequireOrder() const {
    const Loop* vector = nullptr;
    int rank = 0;
    for (const Loop& loop : nest_.loops) {
      const int outside = std::exchange(rank, loop.IsTask() ? 0 : loop.IsThread() ? 1 : 2);
      if (rank < outside)
        Fail("'{}' must be further out: parallel loops and blocks come first, and then threads",
             loop.name);
      if (vector && loop.var.extent().Uses(vector->var))
        Fail("the length of '{}' differs among the lanes of '{}'", loop.name, vector->name);
      if (loop.mapping == Mapping::kVector) vector = &loop;
      if (vector && !loop.staged.empty())
        Fail("nothing can be computed or cached at '{}', within the vectors of '{}'", loop.name,
             vector->name);
    }
    if (vector && vector->reduces && vector != &nest_.loops.back())
      Fail("'{}' is over terms, so to be vectorized it must be the innermost loop", vector->name);
  }

  // A long float32 sum is taken in blocks, which are added in float64. Vectorize sees to its own.
  void PlaceSums() {
    const DType dtype = definition_.body.dtype();
    const auto first = std::ranges::find(nest_.loops, true, &Loop::reduces);
    first->opens_sums = dtype;
    if (AccumulatorType(definition_) == dtype) return;
    int64_t terms = 1;
    for (size_t depth = nest_.loops.size(); depth-- > 0;) {
      const Loop loop = nest_.loops[depth];
      if (!loop.reduces) continue;
      const int64_t trips = std::max<int64_t>(MostTrips(loop.var).range().max, 1);
      if (trips <= kTermsPerBlock / terms) {
        terms *= trips;
        continue;
      }
      if (loop.mapping == Mapping::kSerial) AddOuter(depth, kTermsPerBlock / terms, "");
      if (depth + 1 < nest_.loops.size()) nest_.loops[depth + 1].opens_sums = dtype;
      std::ranges::find(nest_.loops, true, &Loop::reduces)->opens_sums =
          AccumulatorType(definition_);
      return;
    }
  }

  const Definition& definition_;
  ManualNest nest_;
  size_t staged_ = 0;
};

}  // namespace

std::vector<ManualStep> ParseSteps(const std::string& steps) {
  std::vector<ManualStep> parsed;
  std::istringstream all(steps);
  for (std::string each; std::getline(all, each, ';');) {
    std::istringstream words(each);
    words >> parsed.emplace_back().name;
    parsed.back().words.assign(std::istream_iterator<std::string>(words), {});
  }
  return parsed;
}

void ManualNest::Rewrite(ir::Rewriter& rewrite) {
  for (Loop& loop : loops) loop.var = rewrite(loop.var);
  statement = ir::Rewrite({statement}, rewrite)[0];
}

ManualNest ApplySteps(const Definition& definition) {
  Applier applier(definition);
  std::string place;
  try {
    for (const ManualStep& step : ParseSteps(definition.schedule->steps)) {
      place = fmt::format("{} {}: ", step.name, Join(step.words, " "));
      applier.Take(step);
    }
    place.clear();
    return applier.Finish();
  } catch (const Error& error) {
    Fail("schedule: {}{}", place, error.what());
  }
}

}  // namespace tenfuse::hlir
