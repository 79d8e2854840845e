#include "hlir/passes.h"

#include <map>
#include <ranges>
#include <unordered_set>

#include "hlir/interpreter.h"
#include "support/check.h"

namespace tenfuse::hlir {
namespace {

// The interpreter is slow. Larger tensors are left to fuse with their readers.
constexpr int64_t kMaxFoldedWork = 1 << 14;
constexpr int64_t kMaxUnrolledTerms = 4;

}  // namespace

void RemoveDeadCode(Graph& graph) {
  std::unordered_set<const Buffer*> live;
  for (const Output& output : graph.outputs) live.insert(output.buffer);
  for (const Definition& each : std::views::reverse(graph.definitions)) {
    if (!live.contains(each.buffer)) continue;
    for (const Expr load : each.Loads()) live.insert(load->buffer);
  }
  const auto dead = [&](const auto& tensor) { return !live.contains(tensor.buffer); };
  std::erase_if(graph.definitions, dead);
  std::erase_if(graph.constants, dead);
}

void ShareCommonSubexpressions(Graph& graph) {
  std::unordered_map<const Buffer*, const Buffer*> same_as;
  std::unordered_multimap<const ir::Node*, const Definition*> by_body;
  for (Definition& definition : graph.definitions) {
    definition.body = ReplaceLoads(definition.body, [&](Expr load) {
      const auto found = same_as.find(load->buffer);
      return found == same_as.end() ? Expr()
                                    : ir::Load(found->second, load.indices(), load.guard());
    });
    if (definition.IsPinned()) continue;
    const Expr body = definition.body;
    const Indices& shape = definition.buffer->shape;
    const bool copies = definition.IsMap() && body.Is(Op::kLoad) && body->buffer->shape == shape &&
                        body.indices() == definition.Axes();
    // Constants are equal by their bits, so 0.0 and -0.0 stay apart.
    const auto [begin, end] = by_body.equal_range(body.node());
    const auto twin = std::find_if(begin, end, [&](const auto& entry) {
      const Definition& other = *entry.second;
      return other.buffer->shape == shape && other.reduce_extents == definition.reduce_extents &&
             other.combine == definition.combine && other.scan == definition.scan;
    });
    if (copies || twin != end) {
      same_as[definition.buffer] = copies ? body->buffer : twin->second->buffer;
    } else {
      by_body.emplace(body.node(), &definition);
    }
  }
  for (Output& output : graph.outputs) {
    if (same_as.contains(output.buffer)) output.buffer = same_as[output.buffer];
  }
  RemoveDeadCode(graph);
}

std::shared_ptr<ConstantData> Evaluate(const Definition& definition, const KnownTensors& known) {
  const int64_t elements = ir::Product(definition.buffer->shape).constant();
  const auto data = std::make_shared<int64_t[]>(elements);  // NOLINT(*-avoid-c-arrays)
  Interpreter interpreter;
  std::vector<ConstantData::Bytes> operands;
  for (const Expr load : definition.Loads())
    interpreter.Bind(load->buffer, operands.emplace_back(known.at(load->buffer)->Get()).get());
  interpreter.Run(definition, data.get());
  return std::make_shared<ConstantData>(definition.buffer->dtype, elements, data);
}

void FoldConstants(Graph& graph) {
  KnownTensors known;
  for (const Constant& constant : graph.constants) known[constant.buffer] = constant.elements;
  const auto is_static = [](const Indices& sizes) {
    return std::ranges::all_of(sizes, &Index::IsConstant);
  };
  std::erase_if(graph.definitions, [&](const Definition& definition) {
    if (definition.IsPinned() || !is_static(definition.Extents()) ||
        definition.Work() > kMaxFoldedWork)
      return false;
    // A tensor that reads nothing, or that only spreads a smaller one, is cheaper as a formula.
    double read = 0;
    for (const Expr node : PostOrder(definition.body)) {
      if (node.Is(Op::kSymbol) || (node.Is(Op::kLoad) && !known.contains(node->buffer)))
        return false;
      if (node.Is(Op::kLoad)) read += Hint(ir::Product(node->buffer->shape));
    }
    const int64_t elements = ir::Product(definition.buffer->shape).constant();
    if (elements == 0 || elements > kMaxFoldedWork || read < static_cast<double>(elements))
      return false;
    try {
      known.emplace(definition.buffer, Evaluate(definition, known));
    } catch (const Error&) {
      return false;  // The failed check is left for the run, if that still needs the element.
    }
    graph.constants.push_back({definition.buffer, known[definition.buffer]});
    return true;
  });
  RemoveDeadCode(graph);
}

void UnrollReduction(Definition& definition) {
  const Indices axes = definition.Axes();
  const auto reduced = std::span(axes).subspan(definition.rank());
  const DType dtype = definition.buffer->dtype;
  Expr total = FromBits(definition.body.context(), dtype, IdentityOf(definition.combine, dtype));
  for (int64_t k = 0; k < ir::Product(definition.reduce_extents).constant(); ++k) {
    const Expr term =
        Substitute(definition.body, reduced, Delinearize(k, definition.reduce_extents));
    // A sum starts from +0, which turns a lone -0 into +0.
    const bool first = k == 0 && definition.combine != Op::kAdd;
    total = first ? term : Binary(definition.combine, term, total);
  }
  definition.body = total;
  definition.reduce_extents.clear();
}

void UnrollShortReductions(Graph& graph) {
  for (Definition& definition : graph.definitions) {
    const Index terms = ir::Product(definition.reduce_extents);
    if (definition.IsReduction() && !definition.IsPinned() && terms.IsConstant() &&
        terms.constant() <= kMaxUnrolledTerms)
      UnrollReduction(definition);
  }
}

Expr WithMultiplyAdds(Expr body) {
  std::unordered_map<const ir::Node*, int> readers;
  for (const Expr node : PostOrder(body)) {
    for (const ir::Node* operand : node->operands) ++readers[operand];
  }
  ir::Rewriter rewrite([&](Expr e, ir::Rewriter& self) {
    if (!IsFloat(e.dtype()) || (!e.Is(Op::kAdd) && !e.Is(Op::kSub))) return Expr();
    for (size_t side = 0; side < 2; ++side) {
      const Expr product = e.operand(side);
      if (!product.Is(Op::kMul) || readers[product.node()] != 1) continue;
      const Expr a = self(product.operand(0));
      const Expr b = self(product.operand(1));
      const Expr other = self(e.operand(1 - side));
      if (e.Is(Op::kAdd)) return Fma(a, b, other);
      return side == 0 ? Fma(a, b, -other) : Fma(a, -b, other);
    }
    return Expr();
  });
  return rewrite(body);
}

void FormMultiplyAdds(Graph& graph) {
  for (Definition& definition : graph.definitions)
    definition.body = WithMultiplyAdds(definition.body);
}

void SeparateOutputs(Graph& graph) {
  auto unclaimed = graph.Positions();
  for (Output& output : graph.outputs) {
    if (unclaimed.erase(output.buffer) > 0) continue;
    const Buffer* source = output.buffer;
    output.buffer = graph.NewTensor(source->dtype, source->shape);
    graph.definitions.push_back(
        {output.buffer, ir::Load(source, AxesOf(*graph.context, source->shape))});
  }
}

void Optimize(Graph& graph, bool inline_maps, bool for_cpu, Dump& dump) {
  const auto run = [&](std::string_view name, void (*pass)(Graph&)) {
    pass(graph);
    dump.After(name, [&] { return ToString(graph); });
  };
  run("share common subexpressions", ShareCommonSubexpressions);
  run("fold constants", FoldConstants);
  if (inline_maps) run("inline single uses", InlineSingleUses);
  run("unroll short reductions", UnrollShortReductions);
  if (inline_maps) run("inline single uses", InlineSingleUses);
  run("form multiply-adds", FormMultiplyAdds);
  if (inline_maps) run("inline cheap maps", InlineCheapMaps);
  run("separate outputs", SeparateOutputs);
  run("refine axes", RefineAxes);
  run("choose layouts", ChooseLayouts);
  if (inline_maps) run("widen groups", WidenGroups);
  if (inline_maps && for_cpu) run("pad small planes", PadSmallPlanes);
}

}  // namespace tenfuse::hlir
