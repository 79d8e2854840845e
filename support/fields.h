#pragma once

#include <tuple>

// Lists what is stored of a struct. Stored data keeps opening as long as this order stays, and a
// new field comes last, with a default. So it is with enumerators and with a variant's
// alternatives.
#define TENFUSE_FIELDS(...)                       \
  auto Fields() { return std::tie(__VA_ARGS__); } \
  auto Fields() const { return std::tie(__VA_ARGS__); }
