#include "frontend/onnx/operators.h"

namespace tenfuse::onnx {

const Table& Operators() {
  static const Table table = [] {
    Table all;
    for (const auto add :
         {AddAttention, AddControlFlow, AddEinsum, AddIndexing, AddLayout, AddNormalisation,
          AddPointwise, AddPooling, AddProducts, AddQuantisation, AddRecurrent, AddReductions,
          AddSampling, AddSequences, AddSignal, AddSources})
      add(all);
    return all;
  }();
  return table;
}

void Add(Table& table, Folding folding, const std::map<std::string, Translator>& translators) {
  for (const auto& [op, translate] : translators) table[op] = {translate, folding};
}

}  // namespace tenfuse::onnx
