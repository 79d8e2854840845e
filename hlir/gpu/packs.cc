#include "hlir/gpu/packs.h"

#include <bit>

#include "ir/schedule.h"

namespace tenfuse::hlir {
namespace {

using ir::Block;
using ir::Mapping;
using ir::Stmt;

// Half of what a thread of a 512-thread block can have.
constexpr int64_t kRegisterBytes = 256;
constexpr int64_t kMostCost = 2048;  // Of the elements together, whose work is interleaved.

int64_t BytesInRegisters(DType dtype) { return std::max(ByteSize(dtype), 4); }

bool IsContiguous(Expr access, Index var) {
  const auto linear = AsLinear(access.offset(), var);
  return linear && linear->stride == 1;
}

std::set<const Buffer*> Written(const Block& block) {
  std::set<const Buffer*> buffers;
  ForEach(block, [&](const Stmt& stmt) {
    if (stmt.target) buffers.insert(stmt.target->buffer);
  });
  return buffers;
}

class Packer {
 public:
  Packer(const Share& share, Assumptions& assumptions, Loaded& loaded)
      : share_(share),
        lanes_(static_cast<int>(share.lane.extent().constant())),
        context_(*share.lane.node()->context),
        assumptions_(assumptions),
        loaded_(loaded) {}

  Block Run(const Sweep& sweep) {
    Indices extents = sweep.Extents();
    extents.back() = extents.back() / lanes_;
    Indices point = Delinearize(share_.pack, extents);
    point.back() = point.back() * lanes_ + share_.lane;
    ir::Rewriter place;
    for (size_t i = 0; i < point.size(); ++i) place.Replace(sweep.vars[i], point[i]);
    Block body = StageLoads(WithUniformConditions(Rewrite(sweep.body, place)));

    const Expr inside = IsLess(context_, share_.pack, ir::Product(extents));
    Block block = std::move(arrays_);
    block.push_back(MappedFor(Mapping::kUnrolled, share_.trip, {If(inside, std::move(loads_))}));
    Append(block, Trips({If(inside, StageStores(std::move(body)))}));
    return Prune(std::move(block));
  }

 private:
  // A border that falls between packs is tested once for each pack.
  Block WithUniformConditions(const Block& body) {
    ir::Rewriter rewrite([&](Expr e, ir::Rewriter&) {
      if (!e.Uses(share_.lane)) return e;
      const auto linear =
          e.Is(Op::kNonNegative) ? AsLinear(e.operand(0).AsIndex(), share_.lane) : std::nullopt;
      const bool uniform =
          linear && (linear->stride == 1 || linear->stride == -1) &&
          assumptions_.IsMultiple(linear->base + (linear->stride == 1 ? 0 : 1), lanes_);
      return uniform ? NonNegative(context_, linear->base) : Expr();
    });
    return Rewrite(body, rewrite);
  }

  bool MovesAsPack(Expr access) {
    return lanes_ > 1 && IsContiguous(access, share_.lane) && !access.guard().Uses(share_.lane) &&
           assumptions_.IsMultiple(access.offset() - share_.lane, lanes_);
  }

  const Buffer* NewArray(const Buffer& like, Index size) const {
    return context_.NewBuffer(like.name + "_pack", like.dtype, {size}, ir::Scope::kThread);
  }

  Block StageLoads(const Block& body) {
    const std::set<const Buffer*> written = Written(body);
    Indices inner;
    ForEach(body, [&](const Stmt& stmt) {
      if (stmt.IsLoop()) inner.push_back(stmt.var);
    });
    ir::Rewriter rewrite([&](Expr e, ir::Rewriter& self) {
      if (!e.Is(Op::kLoad) || e->buffer->IsLocal() || written.contains(e->buffer) ||
          Sweep{inner}.Moves(e) || !Sweep{{share_.trip, share_.lane}}.Moves(e)) {
        return Expr();
      }
      const Expr load = self.WithOperandsRewritten(e);
      if (!loaded_.contains(load.node())) loaded_[load.node()] = Stage(load);
      return loaded_[load.node()];
    });
    return Rewrite(body, rewrite);
  }

  Expr Stage(Expr load) {
    const bool by_lane = load.Uses(share_.lane);
    const Index size = share_.trip.extent() * (by_lane ? lanes_ : 1);
    staged_bytes_ += size.constant() * BytesInRegisters(load.dtype());
    if (staged_bytes_ > kRegisterBytes) return load;
    const Buffer* array = NewArray(*load->buffer, size);
    const Expr element = FlatLoad(array, by_lane ? share_.Register() : share_.trip);
    arrays_.push_back(Declare(array));
    if (MovesAsPack(load)) {
      const Stmt copy = Store(element, FlatLoad(load->buffer, load.offset()));
      loads_.push_back(If(load.guard(), {VectorFor(share_.lane, lanes_, {copy})}));
    } else {
      const Stmt copy = Store(element, load);
      loads_.push_back(by_lane ? MappedFor(Mapping::kUnrolled, share_.lane, {copy}) : copy);
    }
    return element;
  }

  Block StageStores(Block body) {
    Block block;
    Block copies;
    for (Stmt& stmt : body) {
      if (!stmt.Is(Stmt::Kind::kStore) || stmt.target->buffer->IsLocal() ||
          !MovesAsPack(stmt.target))
        continue;
      const Buffer* array = NewArray(*stmt.target->buffer, lanes_);
      const Expr element = FlatLoad(array, share_.lane);
      block.push_back(Declare(array));
      copies.push_back(VectorFor(share_.lane, lanes_, {Store(stmt.target, element)}));
      stmt.target = element;
    }
    block.push_back(MappedFor(Mapping::kUnrolled, share_.lane, std::move(body)));
    Append(block, std::move(copies));
    return block;
  }

  // float64 is slow on most GPUs, so float32 terms reach it once for all the trips.
  Block Trips(Block body) const {
    bool widens = false;
    ForEach(body, [&](const Stmt& stmt) {
      widens |= stmt.Writes() && stmt.value.dtype() != stmt.target.dtype();
    });
    const Stmt loop = For(share_.trip, ir::Carries::kAccumulation, std::move(body));
    Block block = widens ? CacheAccumulators(loop) : Block{loop};
    std::ranges::find(block, share_.trip, &Stmt::var)->mapping = Mapping::kUnrolled;
    return block;
  }

  Share share_;
  int lanes_;
  ir::Context& context_;
  Assumptions& assumptions_;
  Loaded& loaded_;
  Block arrays_;
  Block loads_;
  int64_t staged_bytes_ = 0;
};

}  // namespace

int WidestPack(const Sweep& sweep) {
  const std::set<const Buffer*> written = Written(sweep.body);
  int wanted = 1;
  int most = ElementsInRegisters(std::span(&sweep, 1));
  for (const Expr access : Accesses(sweep.body)) {
    if (access->buffer->IsLocal() || !IsContiguous(access, sweep.vars.back())) continue;
    const int lanes = kPackBytes / ByteSize(access.dtype());
    wanted = std::max(wanted, lanes);
    // A load may take two accesses. A store in two would write half of each sector at a time.
    most = std::min(most, written.contains(access->buffer) ? lanes : 2 * lanes);
  }
  return std::min(wanted, most);
}

int DividingPack(const Sweep& sweep, int lanes, Assumptions& assumptions) {
  while (lanes > 1 && !assumptions.IsMultiple(sweep.vars.back().extent(), lanes)) lanes /= 2;
  return lanes;
}

int ElementsInRegisters(std::span<const Sweep> sweeps) {
  std::set<std::pair<const Buffer*, const ir::Node*>> seen;
  int64_t bytes = 0;
  int cost = 1;
  for (const Sweep& sweep : sweeps) {
    cost = std::max(cost, TotalCost(Expressions(sweep.body)));
    const std::set<const Buffer*> written = Written(sweep.body);
    ir::Rewriter anonymous;
    for (const Index var : sweep.vars)
      anonymous.Replace(var, var.node()->context->Axis(0, var.extent()));
    for (const Expr access : Accesses(sweep.body)) {
      const bool kept = access->buffer->IsLocal() || !written.contains(access->buffer);
      if (kept && sweep.Moves(access) &&
          seen.emplace(access->buffer, anonymous(access.offset()).node()).second) {
        bytes += BytesInRegisters(access.dtype());
      }
    }
  }
  const int64_t most = std::min(kRegisterBytes / std::max<int64_t>(bytes, 4), kMostCost / cost);
  return static_cast<int>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
}

Block TakePacks(const Sweep& sweep, const Share& share, Assumptions& assumptions, Loaded& loaded) {
  return Packer(share, assumptions, loaded).Run(sweep);
}

}  // namespace tenfuse::hlir
