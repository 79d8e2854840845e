// Reductions, scans and ordering.
#include "frontend/paddle/operators.h"

namespace tenfuse::paddle {
namespace {

using B = NetBuilder;

constexpr std::string_view kReduces = "X axis|dim|dims keepdim|keep_dim dtype|out_dtype";

// Paddle adds bools and narrow integers as int64.
Variable Summand(Node& n) {
  const DType own = n["X"].dtype();
  return As(n["X"], n.Type("dtype", own == Bool() || own == Int(32) ? Int(64) : own));
}

Results Reduce(Node& n, const Variable& x,
               Variable (B::*method)(const Variable&, const Integers&, bool)) {
  n.Ignore({"in_dtype"});
  const Integers axes = n.Ints("axis");
  return (n.b.*method)(x, n.Flag("reduce_all") ? Integers() : axes, n.Flag("keepdim"));
}

Operator Reduction(std::string_view names,
                   Variable (B::*method)(const Variable&, const Integers&, bool),
                   std::string_view arithmetic = "") {
  return {names, kReduces,
          [=](Node& n) { return Reduce(n, As(n["X"], n.Type("dtype", n["X"].dtype())), method); },
          arithmetic};
}

Operator Search(std::string_view names, Variable (B::*method)(const Variable&, int64_t, bool)) {
  return {names, "X axis keepdims", [=](Node& n) {
            const bool keeps = n.Flag("keepdims");
            const int64_t axis = n.Int("axis");
            const Variable found = n.Flag("flatten")
                                       ? Reshaped((n.b.*method)(n.b.Flatten(n["X"]), 0, false),
                                                  Shape(keeps ? Rank(n["X"]) : 0, 1))
                                       : (n.b.*method)(n["X"], axis, keeps);
            return As(found, n.Type("dtype", Int(64)));
          }};
}

Operator Scan(std::string_view name,
              Variable (B::*method)(const Variable&, std::optional<int64_t>, bool, bool)) {
  return {name, "X axis|dim", [=](Node& n) {
            const int64_t axis = n.Int("axis", -1);
            return (n.b.*method)(n["X"], n.Flag("flatten") ? std::nullopt : std::optional(axis),
                                 n.Flag("exclusive"), n.Flag("reverse"));
          }};
}

Results ArgSort(Node& n) {
  n.Ignore({"stable"});
  const int64_t axis = n.Int("axis", -1);
  const bool ascends = !n.Flag("descending");
  return {n.b.Sort(n["X"], axis, ascends), n.b.ArgSort(n["X"], axis, ascends)[0]};
}

Results TopK(Node& n) {
  n.Ignore({"sorted"});  // Without it any order will do.
  return n.b.TopK(n["X"], n.OneSize("k"), n.Int("axis", -1), n.Flag("largest", true));
}

Results Kthvalue(Node& n) {
  return n.b.Kthvalue(n["X"], n.OneSize("k"), n.Int("axis", -1), n.Flag("keepdim"));
}

}  // namespace

void AddReductions(Table& table) {
  Add(table, Folding::kComputes,
      {
          Reduction("all|reduce_all", &B::ReduceAll),
          Reduction("amax|reduce_amax", &B::ReduceMax),
          Reduction("amin|reduce_amin", &B::ReduceMin),
          Reduction("any|reduce_any", &B::ReduceAny),
          Reduction("max|reduce_max", &B::ReduceMax),
          Reduction("mean|reduce_mean", &B::ReduceMean),
          Reduction("mean_all|mean", &B::ReduceMean),
          Reduction("min|reduce_min", &B::ReduceMin),
          Reduction("prod|reduce_prod", &B::ReduceProd, "ReduceProd"),
          {"sum|reduce_sum", kReduces,
           [](Node& n) { return Reduce(n, Summand(n), &B::ReduceSum); }},
      });
  Add(table, Folding::kNever,
      {
          Search("argmax|arg_max", &B::Argmax),
          Search("argmin|arg_min", &B::Argmin),
          Scan("cumprod", &B::Cumprod),
          Scan("cumsum", &B::Cumsum),
          Scan("logcumsumexp", &B::Logcumsumexp),
          {"cummax", "X|x",
           [](Node& n) { return n.b.Cummax(n["X"], n.Int("axis"), n.Type("dtype")); }},
          {"cummin", "X|x",
           [](Node& n) { return n.b.Cummin(n["X"], n.Int("axis"), n.Type("dtype")); }},
          {"clip_by_norm", "X", [](Node& n) { return n.b.ClipByNorm(n["X"], n.Real("max_norm")); }},
          {"identity_loss", "X",
           [](Node& n) { return n.b.IdentityLoss(n["X"], n.Int("reduction")); }},
          {"argsort", "X", ArgSort},
          {"kthvalue", "X", Kthvalue},
          {"topk|top_k_v2|top_k", "X k|K", TopK},
      });
}

}  // namespace tenfuse::paddle
