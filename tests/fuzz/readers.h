#pragma once

#include <string_view>

namespace tenfuse::testing {

// Gives the bytes to the reader of that name: program, export, cache, onnx, json or pdmodel. A
// program that comes of them is printed, and now and then lowered and interpreted. A refusal is
// caught, and any other exception is a fault.
//
// Where a file has several parts, or a model several files, kSeparator stands between them. The
// lengths and the checksum are added here, since no mutation would get them right.
void Read(std::string_view reader, std::string_view bytes);

inline constexpr std::string_view kSeparator = "\n<part>\n";

}  // namespace tenfuse::testing
