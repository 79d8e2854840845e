#pragma once

#include "frontend/importing/folding.h"
#include "frontend/onnx/node.h"

namespace tenfuse::onnx {

struct Operator {
  Translator translate;
  Folding folding = Folding::kNever;
};

using Table = std::map<std::string, Operator, std::less<>>;

const Table& Operators();

void Add(Table& table, Folding folding, const std::map<std::string, Translator>& translators);

// Each is in the file of its name in ops/.
void AddAttention(Table& table);
void AddControlFlow(Table& table);
void AddEinsum(Table& table);
void AddIndexing(Table& table);
void AddLayout(Table& table);
void AddNormalisation(Table& table);
void AddPointwise(Table& table);
void AddPooling(Table& table);
void AddProducts(Table& table);
void AddQuantisation(Table& table);
void AddRecurrent(Table& table);
void AddReductions(Table& table);
void AddSampling(Table& table);
void AddSequences(Table& table);
void AddSignal(Table& table);
void AddSources(Table& table);

}  // namespace tenfuse::onnx
