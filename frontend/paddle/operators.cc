#include "frontend/paddle/operators.h"

#include <ranges>

namespace tenfuse::paddle {

const Operator* FindOperator(Format format, const std::string& name) {
  static const Table table = [] {
    Table all;
    for (const auto add : {AddControlFlow, AddIndexing, AddLayout, AddNetworks, AddPointwise,
                           AddReductions, AddSources})
      add(all);
    return all;
  }();
  const auto found = table.find({format, name});
  return found == table.end() || name.empty() ? nullptr : &found->second;
}

void Add(Table& table, Folding folding, std::initializer_list<Operator> operators) {
  for (Operator op : operators) {
    op.folding = folding;
    const Names names = Split(op.names, '|');
    table[{Format::kJson, names[0]}] = op;
    for (const std::string& name : Part(names, names.size() > 1 ? 1 : 0))
      table[{Format::kPdmodel, name}] = op;
  }
}

Names Split(std::string_view text, char separator) {
  Names parts;
  for (const auto part : std::views::split(text, separator))
    parts.emplace_back(part.begin(), part.end());
  return parts;
}

}  // namespace tenfuse::paddle
