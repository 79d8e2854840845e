#pragma once

#include "hlir/schedule.h"

// The scan family's loops, for the lanes of a vector or of a team within a warp.
namespace tenfuse::hlir {

struct Lanes {
  using Body = std::function<ir::Block(Index lane)>;

  Index width;  // A power of two.
  int most = 1;
  int unroll = 1;
  // Runs the body in the first `count` lanes.
  std::function<ir::Block(Index count, const Body& body)> each;
  // Whether one buffer holds a local for all the lanes, or each thread has its own.
  bool share_locals = false;
};

// The kernel as [rows, length, columns], scanned along the middle in chunks. If there are several,
// a first step finds each chunk's total, and the second starts each from those before it.
class ScanLoops {
 public:
  enum class Pass : uint8_t { kTotals, kResults };

  explicit ScanLoops(const Kernel& kernel);

  Index rows() const { return row_.extent(); }
  Index length() const { return place_.extent(); }
  Index columns() const { return column_.extent(); }
  int term_bytes() const { return ByteSize(term_.dtype()); }

  void CutInto(Index chunks);
  Index chunks() const { return chunks_; }
  // Null if there is one chunk.
  const Buffer* totals() const { return totals_; }

  // With one column, lanes take neighbouring places, and combine in steps that double.
  ir::Block AlongRow(Pass pass, Index row, Index chunk, const Lanes& lanes) const;
  // Otherwise they take `count` columns from `first`, of at most `most`. `across` schedules a loop
  // over those.
  ir::Block DownColumns(Pass pass, Index row, Index chunk, Index first, Index count, int64_t most,
                        const std::function<ir::Block(const ir::Stmt&)>& across) const;

 private:
  class Row;
  struct Span {
    Index begin;
    Index count;
  };

  Span SpanOf(Index chunk) const;
  Expr Start(DType dtype) const { return FromBits(context_, dtype, ScanStart(combine_, dtype)); }
  Expr Total(Index row, Index chunk, Index column) const;
  Expr Term(Index row, Index place, Index column) const;
  ir::Block Stores(Index row, Index place, Index column, Expr running) const;

  ir::Context& context_;
  Op combine_;
  bool reverse_ = false;
  DType carried_;  // float32 sums are carried in float64.
  Index row_;
  Index place_;
  Index column_;
  Expr term_;
  Expr running_;  // Stands for the scan's element in `stores_`.
  ir::Block stores_;
  Index chunks_ = 1;
  const Buffer* totals_ = nullptr;
};

// One variant for one chunk and one for several, as far as `chunks` can be either.
Schedule ScanSchedule(ScanLoops& scan, Index chunks, const std::string& summary,
                      const std::function<Step(ScanLoops::Pass)>& step);

}  // namespace tenfuse::hlir
