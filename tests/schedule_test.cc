#include "ir/schedule.h"

#include <array>
#include <numeric>

#include "codegen/x86/jit.h"
#include "helpers.h"
#include "ir/polyhedral.h"
#include "ir/print.h"
#include "ir/prover.h"
#include "runtime/cpu/loaded_code.h"

namespace tenfuse::ir {
namespace {

using testing::Refuses;

class Loops : public ::testing::Test {
 protected:
  static constexpr int64_t kRows = 13;
  static constexpr int64_t kColumns = 37;

  Expr A(Index i, Index j) const { return Load(a_, std::array{i, j}); }
  Expr Number(Index e) { return Expr(context_, e); }
  // Nothing is said about these loops' dependences, so the primitives must ask isl.
  Stmt Nested(const Stmt& body) const {
    return Nest(std::array{i_, j_}, Carries::kUnknown, {body})[0];
  }

  // The contents of `a` after the statements ran.
  std::vector<int64_t> Run(const Block& block) {
    const codegen::CpuTarget target = codegen::HostCpu();
    codegen::Function function =
        codegen::PrepareFunction(For(context_.NewVar(1), Carries::kNothing, block), target);
    function.name = "loops";
    const runtime::LoadedCode code(CompileObjects({&function, 1}, target, 1, [](double) {}));
    std::vector<int64_t> data((kRows + 2) * (kColumns + 2));
    std::iota(data.begin(), data.end(), 0);
    const std::array<void*, 1> buffers = {data.data()};
    runtime::Failure failure;
    EXPECT_TRUE(code.function(0)(buffers.data(), nullptr, 0, 1, nullptr, &failure));
    return data;
  }

  Context context_;
  const Buffer* a_ = context_.NewBuffer("a", DType::kInt64, {kRows + 2, kColumns + 2});
  Index i_ = context_.NewVar(kRows);
  Index j_ = context_.NewVar(kColumns);
};

TEST_F(Loops, IslRefusesAReorderingThatBreaksADependence) {
  const Stmt skewed = Nested(Store(A(i_ + 1, j_), A(i_, j_ + 1) * 3));
  EXPECT_THAT([&] { Reorder(skewed, std::array{j_, i_}); },
              Refuses("reorder: the write of a[v0 + 1, v1] must come before a later iteration's "
                      "read of a[v0, v1 + 1]"));
}

TEST_F(Loops, IslAllowsAReorderingThatKeepsEveryDependence) {
  const Stmt wavefront = Nested(Store(A(i_ + 1, j_ + 1), A(i_, j_ + 1) ^ (A(i_ + 1, j_) * 3)));
  const Stmt reordered = Reorder(wavefront, std::array{j_, i_});
  EXPECT_EQ(reordered.var, j_);
  EXPECT_EQ(Run({reordered}), Run({wavefront}));
}

TEST_F(Loops, OnlyALoopThatCarriesNoDependenceRunsAtOnce) {
  const Stmt down = Nested(Store(A(i_ + 1, j_), A(i_, j_) + 1));
  EXPECT_THAT([&] { Parallelize(down); }, Refuses("parallel: the write of"));
  EXPECT_THAT([&] { Vectorize(down, 4, 1); }, Refuses("vectorize: the write of"));
  EXPECT_EQ(Parallelize(down.body[0]).mapping, Mapping::kParallel);
  EXPECT_EQ(Run({For(i_, Carries::kUnknown, Vectorize(down.body[0], 4, 2))}), Run({down}));
}

TEST_F(Loops, LanesMayShareAnAccumulatorButThreadsMayNot) {
  const Stmt sum = Nested(Accumulate(Op::kAdd, A(0, 0), A(i_ + 1, j_)));
  EXPECT_THAT([&] { Parallelize(sum); }, Refuses("parallel:"));
  EXPECT_EQ(Run(Vectorize(sum, 4, 2)), Run({sum}));
  EXPECT_EQ(Run({For(i_, Carries::kUnknown, Vectorize(sum.body[0], 8, 4))}), Run({sum}));
}

TEST_F(Loops, EachPrimitiveKeepsTheEffect) {
  const Expr value = Select(IsLess(context_, j_, i_ * 2), Number(i_ * 100 + j_), A(i_, j_) * 7);
  const Stmt nest = Nested(Store(A(i_, j_), value));
  const std::vector<int64_t> expected = Run({nest});
  for (const int factor : {1, 4, 13, 50}) EXPECT_EQ(Run({Split(nest, factor)}), expected) << factor;
  EXPECT_EQ(Run({Fuse(nest)}), expected);
  EXPECT_EQ(Run(Unroll(nest)), expected);
  EXPECT_EQ(Run({Restrict(nest, 0, 5), Restrict(nest, 5, kRows - 5)}), expected);
  EXPECT_EQ(Run(Vectorize(nest, 8, 1)), expected);
  EXPECT_EQ(Run(Vectorize(Fuse(nest), 4, 2)), expected);
  EXPECT_FALSE(Coalesce(nest).has_value());
}

TEST_F(Loops, DistributeGivesEachIterationItsOwnLocals) {
  const Buffer* local = context_.NewBuffer("sum", DType::kInt64, {}, Scope::kThread);
  const Expr sum = Load(local, {});
  const Stmt rows = For(i_, Carries::kNothing,
                        {Declare(local), Store(sum, Number(0)),
                         For(j_, Carries::kAccumulation, {Accumulate(Op::kAdd, sum, A(i_, j_))}),
                         For(j_, Carries::kNothing, {Store(A(i_, j_), A(i_, j_) - sum)})});
  const Block passes = Distribute(rows, kRows);
  EXPECT_EQ(std::ranges::count_if(passes, &Stmt::IsLoop), 2);
  EXPECT_EQ(Run(passes), Run({rows}));
}

TEST_F(Loops, TheLastVectorOverlapsOnlyWhereRepeatingIsHarmless) {
  const Stmt in_place = For(j_, Carries::kNothing, {Store(A(0, j_), A(0, j_) + 1)});
  const Stmt fill = For(j_, Carries::kNothing, {Store(A(0, j_), Number(j_ * 3))});
  EXPECT_EQ(Vectorize(in_place, 8, 1).size(), 2);
  EXPECT_EQ(Vectorize(fill, 8, 1).size(), 1);
  for (const Stmt& loop : {in_place, fill}) EXPECT_EQ(Run(Vectorize(loop, 8, 1)), Run({loop}));
}

TEST_F(Loops, PartitionRemovesTheBorderCondition) {
  const Expr inside = NonNegative(context_, j_ - 3);
  const Expr shifted = Select(inside, Guarded(A(kRows + 1, j_ - 3), inside), Number(-1));
  const Stmt loop = For(j_, Carries::kNothing, {Store(A(0, j_), shifted)});
  const Block pieces = Partition(loop, [](const Stmt& piece) { return Block{piece}; });
  EXPECT_EQ(ToString(pieces),
            "for v0 < 3:\n  a[0, v0] = -1\nfor v1 < 34:\n  a[0, v1 + 3] = a[14, v1]\n");
  EXPECT_EQ(Run(pieces), Run({loop}));
}

TEST(Bounds, IslProvesGuardedReadsThatTheAlgebraCannot) {
  Context context;
  const Index n = context.Symbol("n");
  const Index i = context.NewVar(n);
  const Index j = context.NewVar(n);
  for (const auto& [index, guard] :
       {std::pair(i - 1, IsLess(context, 0, i)),      // A stencil.
        std::pair(i + 1, IsLess(context, i + 1, n)),  // Its other side.
        std::pair(i - j, ~IsLess(context, i, j))}) {  // A triangle.
    EXPECT_FALSE(ProvesInRange(index, n));
    EXPECT_EQ(CheckBounds(index, n, guard), Bounds::kInside) << ToString(index);
    EXPECT_NE(CheckBounds(index, n, True(context)), Bounds::kInside) << ToString(index);
  }
  EXPECT_EQ(CheckBounds(i + 1, n, True(context)), Bounds::kOutside);
  EXPECT_EQ(CheckBounds(i, context.Symbol("m"), True(context)), Bounds::kUnknown);
}

}  // namespace
}  // namespace tenfuse::ir
