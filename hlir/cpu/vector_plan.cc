#include "hlir/cpu/vector_plan.h"

#include <array>
#include <cmath>
#include <ranges>
#include <set>

#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Stmt;

constexpr int64_t kMaxUnrolledTrips = 16;
constexpr int kMaxUnrolledCost = 640;
constexpr double kWorkOfSmallInput = 1 << 14;

// Rough cycles, as in ir::Cost.
constexpr double kShuffledAccess = 4;
constexpr double kGatheredLane = 2;
constexpr double kGuardedGather = 3;  // Times a plain one.
constexpr double kAcrossLanes = 16;
constexpr double kLoopStart = 4;
constexpr double kMaskedTail = 12;

int UnrolledCost(const Block& block) {
  int cost = 0;
  for (const Stmt& stmt : block) {
    if (stmt.value) cost += TotalCost(stmt.value) + 1;
    cost += UnrolledCost(stmt.body) *
            (stmt.IsLoop() && IsShort(stmt) ? int(stmt.extent().constant()) : 1);
  }
  return cost;
}

// The iterations of the longest nest, counting only the loops of constant length.
double KnownWork(const Stmt& stmt) {
  double inside = 1;
  for (const Stmt& inner : stmt.body) inside = std::max(inside, KnownWork(inner));
  return stmt.IsLoop() && stmt.extent().IsConstant() ? inside * Hint(stmt.extent()) : inside;
}

bool IsUnitStride(Expr access, Index var) {
  const auto linear = AsLinear(access.offset(), var);
  return linear && linear->stride == 1;
}

// Prices one choice of vector loop, and picks the partner loops on the way.
class Candidate {
 public:
  Candidate(const std::vector<const Stmt*>& nest, const Stmt& loop, int vector_bytes)
      : nest_(nest), var_(loop.var), plan_{.vector = loop.var} {
    const Block& body = nest.back()->body;
    ForEach(body, [&](const Stmt& stmt) {
      if (stmt.Is(Stmt::Kind::kDeclare)) own_locals_.insert(stmt.buffer);
    });
    plan_.lanes = LanesFor(body, vector_bytes);
    Add(body);
    // Narrow elements shuffle no faster than words do, and their masks and gathers are longer.
    if (scattered_ && plan_.lanes > vector_bytes / 4) {
      plan_.lanes = vector_bytes / 4;
      per_vector_ = per_loop_ = 0;
      seen_.clear();
      Add(body);
    }
    const double extent = Hint(loop.extent());
    const double vectors = std::ceil(extent / plan_.lanes);
    const bool has_tail = loop.extent() % plan_.lanes != 0;
    plan_.cost = vectors * per_vector_ + per_loop_ + kLoopStart + (has_tail ? kMaskedTail : 0);
    for (const Stmt* other : nest) {
      if (other != &loop) plan_.cost *= Hint(other->extent());
    }
    // A size that is unknown, and has much work for each of its steps, is likely a small batch.
    if (!loop.extent().IsConstant() && scattered_)
      plan_.cost *=
          std::clamp(plan_.lanes * KnownWork(loop) / kWorkOfSmallInput, 1.0, 1.0 * plan_.lanes);
    // Outer loops win only by a margin, since they also stride through memory.
    if (&loop != nest.back()) plan_.cost *= 1.05;
  }

  const VectorPlan& plan() const { return plan_; }

 private:
  // Indices and accumulators may be wider than the data. They take several registers.
  int LanesFor(const Block& body, int vector_bytes) const {
    int widest = 0;
    Block busiest = body;
    if (std::ranges::any_of(body, [](const Stmt& stmt) { return stmt.IsLoop() && !IsShort(stmt); }))
      std::erase_if(busiest, [](const Stmt& stmt) { return !stmt.IsLoop(); });
    for (const Expr node : PostOrder(Expressions(busiest))) {
      const bool data = node.Is(Op::kLoad) ? !node->buffer->IsLocal()
                                           : IsFloat(node.dtype()) && !node.Is(Op::kCast);
      if (data && node.Uses(var_)) widest = std::max(widest, ByteSize(node.dtype()));
    }
    int lanes = vector_bytes / (widest == 0 ? 4 : widest);
    while (lanes / 2 >= var_.extent().range().max && lanes > 4) lanes /= 2;
    return std::max(lanes, 4);
  }

  void Add(const Block& block) {
    for (const Stmt& stmt : block) {
      if (stmt.IsLoop()) inner_.push_back(&stmt);
      Add(stmt.body);
      if (stmt.IsLoop()) inner_.pop_back();
      if (!stmt.Writes()) continue;
      const bool across_lanes =
          !stmt.target.Uses(var_) && !own_locals_.contains(stmt.target->buffer);
      if (across_lanes) {
        const bool cached = std::ranges::all_of(inner_, [&](const Stmt* loop) {
          return IsShort(*loop) || !stmt.target.Uses(loop->var);
        });
        (cached ? per_loop_ : per_vector_) += kAcrossLanes * Repeats(stmt.target);
      }
      for (const Expr node : PostOrder(std::array{stmt.value, stmt.target})) {
        if (!seen_.insert(node.node()).second) continue;
        per_vector_ += Repeats(node) * (node.Is(Op::kLoad) ? AccessCost(node) : Cost(node));
      }
    }
  }

  // How often a value is computed for one vector, given that invariants leave their loops.
  double Repeats(Expr node) const {
    double repeats = 1;
    bool pinned = false;
    for (const Stmt* loop : std::views::reverse(inner_)) {
      pinned = pinned || node.Uses(loop->var);
      if (pinned) repeats *= Hint(loop->extent());
    }
    return repeats;
  }

  double AccessCost(Expr access) {
    const auto linear = AsLinear(access.offset(), var_);
    const double gathered = kGatheredLane * plan_.lanes;
    // A stride that is 1 unless the axis is broadcast gets a variant in which it is 1.
    if (linear && linear->stride.range().min >= -1 && linear->stride.range().max <= 1) return 1;
    scattered_ = true;
    if (!linear) return gathered;
    const Index stride = linear->stride;
    plan_.is_strided |= !stride.IsConstant();
    const bool is_short = stride.range().min >= 0 && stride.range().max <= 4;
    // Cutting the loop at the borders removes a guard on indices.
    if (access.guard().Uses(var_))
      return is_short && Collect(access.guard(), Op::kLoad).empty() ? kShuffledAccess
                                                                    : kGuardedGather * gathered;
    // A guard that stays after unrolling keeps the neighbours from moving together.
    const bool guarded = !access.guard().IsConstant(1);
    for (const Stmt* loop : inner_) {
      if (IsShort(*loop) && IsUnitStride(access, loop->var) && !access.guard().Uses(loop->var))
        return kShuffledAccess;
    }
    for (const Stmt* loop : nest_) {
      if (IsUnitStride(access, loop->var) && (!guarded || IsShort(*loop)) && TakeAsPartner(*loop))
        return kShuffledAccess;
    }
    return is_short ? kShuffledAccess : guarded ? kGuardedGather * gathered : gathered;
  }

  bool TakeAsPartner(const Stmt& loop) {
    if (plan_.tiled == loop.var || std::ranges::contains(plan_.unrolled, loop.var)) return true;
    const Block& body = nest_.back()->body;
    if (plan_.tiled || !HasUniformControl(body, loop.var)) return false;
    Block moved = Nest(plan_.unrolled, loop.carries, body);
    if (IsShort(For(loop.var, loop.carries, moved))) {
      plan_.unrolled.push_back(loop.var);
    } else if (plan_.unrolled.empty() && std::ranges::none_of(body, &Stmt::IsLoop) &&
               UnrolledCost(body) <= kMaxUnrolledCost / 4) {
      plan_.tiled = loop.var;
    } else {
      return false;
    }
    return true;
  }

  const std::vector<const Stmt*>& nest_;
  Index var_;
  VectorPlan plan_;
  std::set<const ir::Buffer*> own_locals_;
  std::set<const ir::Node*> seen_;
  std::vector<const Stmt*> inner_;
  bool scattered_ = false;
  double per_vector_ = 0;
  double per_loop_ = 0;
};

}  // namespace

bool IsShort(const Stmt& loop) {
  const Index trips = loop.extent();
  return trips.IsConstant() && trips.constant() <= kMaxUnrolledTrips &&
         trips.constant() * UnrolledCost(loop.body) <= kMaxUnrolledCost;
}

VectorPlan PlanVectors(const Stmt& loop, int vector_bytes) {
  const std::vector<const Stmt*> nest = PerfectNest(loop);
  const Block& body = nest.back()->body;
  VectorPlan best;
  for (const Stmt& stmt : body) {
    if (stmt.IsLoop()) best.cost += PlanVectors(stmt, vector_bytes).cost;
    if (stmt.value) best.cost += TotalCost(stmt.value) + 1;
  }
  for (const Stmt* each : nest) best.cost *= Hint(each->extent());
  for (const Stmt* each : nest) {
    if (!HasUniformControl(each->body, each->var)) continue;
    const VectorPlan plan = Candidate(nest, *each, vector_bytes).plan();
    if (plan.cost < best.cost) best = plan;
  }
  return best;
}

}  // namespace tenfuse::hlir
