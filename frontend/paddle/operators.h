#pragma once

#include "frontend/importing/folding.h"
#include "frontend/importing/helpers.h"
#include "frontend/paddle/node.h"

namespace tenfuse::paddle {

// One row of the table. In both strings, '|' parts the spellings of one thing.
struct Operator {
  // Its name in JSON, then those in .pdmodel files. A single name serves both.
  std::string_view names;
  // Its operands in JSON's order, then attributes that were renamed. A translation asks for the
  // first spelling, and gets the earliest that is a tensor, or else an attribute.
  std::string_view arguments;
  Translator translate;
  std::string_view arithmetic;  // See Foldable.
  Folding folding = Folding::kNever;
};

using Table = std::map<std::pair<Format, std::string>, Operator>;

// Null if we lack it.
const Operator* FindOperator(Format format, const std::string& name);

void Add(Table& table, Folding folding, std::initializer_list<Operator> operators);
Names Split(std::string_view text, char separator);

// Each is in the file of its name in ops/.
void AddControlFlow(Table& table);
void AddIndexing(Table& table);
void AddLayout(Table& table);
void AddNetworks(Table& table);
void AddPointwise(Table& table);
void AddReductions(Table& table);
void AddSources(Table& table);

}  // namespace tenfuse::paddle
