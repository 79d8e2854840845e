// A program's operations as a Graphviz graph, with a box around those of each kernel.
#include <map>
#include <set>

#include "frontend/explain.h"
#include "ir/print.h"
#include "support/text.h"

namespace tenfuse {
namespace {

// A user's name, for inside a quoted label, where backslashes and entities have meanings.
std::string Escaped(std::string_view name) {
  constexpr size_t kLongest = 48;
  std::string text;
  for (size_t i = 0; i < name.size(); ++i) {
    const char c = name[i];
    if (i >= kLongest && (c & 0xc0) != 0x80) return text + "...";
    if (c == '"' || c == '\\') text += '\\';
    text += c >= 0 && c < ' ' ? ' ' : c;
    if (c == '&') text += "amp;";
  }
  return text;
}

class Drawing {
 public:
  explicit Drawing(const hlir::ProgramData& program) : program_(program) {
    for (size_t i = 0; i < program.operations.size(); ++i) {
      const hlir::Operation& operation = program.operations[i];
      makers_.resize(makers_.size() + operation.result_count, i);
      if (operation.name != "create_input") continue;
      const auto attribute = [&](const char* name) { return operation.attributes.at(name); };
      latest_[i] = fmt::format("in{}", i);
      text_ += fmt::format("  {} [shape=ellipse, label=\"{}\\n{} {}\"]\n", latest_[i],
                           Escaped(std::get<std::string>(attribute("name"))),
                           hlir::ToString(attribute("dtype")),
                           Escaped(hlir::ToString(attribute("shape"))));
    }
  }

  // An operation that kernels share, or compute again, is in each of their boxes.
  void AddKernel(size_t number, const LoweredProgram::Kernel& kernel) {
    if (kernel.operations.empty()) return;
    text_ += fmt::format("  subgraph cluster{0} {{\n    label=\"kernel {0}\"; fillcolor=\"{1}\"\n",
                         number, kernel.generated ? "#dbeafe" : "#fef3c7");
    std::string edges;
    for (const int operation : kernel.operations) {
      const std::string node = fmt::format("k{}_{}", number, operation);
      text_ += fmt::format("    {} [label=\"{}\"]\n", node, program_.operations[operation].name);
      edges += EdgesInto(node, program_.operations[operation].operands);
      if (latest_.contains(operation))
        edges += fmt::format("  {} -> {} [style=dashed]\n", latest_[operation], node);
      latest_[operation] = node;
    }
    text_ += "  }\n" + edges;
  }

  void AddOutput(size_t number, const std::string& name) {
    const std::string node = fmt::format("out{}", number);
    text_ += fmt::format("  {} [shape=ellipse, label=\"{}\"]\n", node, Escaped(name));
    text_ += EdgesInto(node, {program_.outputs[number]});
  }

  std::string Finish() const {
    return "digraph {\n"
           "  graph [fontname=Helvetica, fontsize=10, labeljust=l, style=\"filled,rounded\", "
           "color=gray70, ranksep=0.25]\n"
           "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"filled,rounded\", "
           "fillcolor=white, height=0.3]\n"
           "  edge [arrowsize=0.6]\n" +
           text_ + "}\n";
  }

 private:
  // It looks through the operations that left nothing of their own in a kernel.
  std::string EdgesInto(const std::string& node, std::vector<hlir::Argument> operands) {
    std::string edges;
    std::set<size_t> seen;
    while (!operands.empty()) {
      const hlir::Argument operand = std::move(operands.back());
      operands.pop_back();
      const auto* value = std::get_if<hlir::ValueId>(&operand);
      if (!value || !seen.insert(makers_[value->number]).second) continue;
      const size_t maker = makers_[value->number];
      if (latest_.contains(maker)) {
        edges += fmt::format("  {} -> {}\n", latest_[maker], node);
      } else {
        std::ranges::copy(program_.operations[maker].operands, std::back_inserter(operands));
      }
    }
    return edges;
  }

  const hlir::ProgramData& program_;
  std::vector<size_t> makers_;            // For each value, its operation.
  std::map<size_t, std::string> latest_;  // For each operation that has been drawn, its node.
  std::string text_;
};

}  // namespace

std::string Draw(const Program& program, const LoweredProgram& lowered) {
  Drawing drawing(program.data());
  for (size_t i = 0; i < lowered.kernels.size(); ++i) drawing.AddKernel(i, lowered.kernels[i]);
  const std::vector<std::string>& names = program.OutputNames();
  for (size_t i = 0; i < program.data().outputs.size(); ++i)
    drawing.AddOutput(i, i < names.size() ? names[i] : fmt::format("output {}", i));
  return drawing.Finish();
}

}  // namespace tenfuse
