#pragma once

#include <tenfuse/tensor.h>

#include <array>
#include <string>

#include "runtime/storage/files.h"

// The envelope of every file that tenfuse writes. docs/saving.md gives its layout, which is fixed.
namespace tenfuse::runtime {

struct Format {
  enum class Content : uint8_t { kProgram = 1, kExport, kCacheEntry };
  Content content;
  uint32_t version;
};

using Checksum = std::array<unsigned char, 16>;

struct Document {
  std::string fields;
  // Each gives a row-major tensor when it is written, so that only one need be in memory.
  std::vector<std::function<Tensor()>> sections;

  Checksum Write(Format format, const Sink& sink) const;
};

// A document in the bytes that hold it.
struct DocumentView {
  // Throws unless they are whole, and of this format or an earlier version of it.
  DocumentView(std::string_view bytes, Format newest, std::string subject);

  [[noreturn]] void RefuseAsDamaged(std::string_view why) const;

  std::string subject;  // Names it in errors.
  uint32_t version = 0;
  std::string_view fields;
  std::vector<std::string_view> sections;
};

}  // namespace tenfuse::runtime
