#include "runtime/storage/document.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

#include "support/check.h"

namespace tenfuse::runtime {
namespace {

// As in PNG, it shows a transfer that changed line ends or dropped the eighth bit.
constexpr std::string_view kMagic = "\x89tenfuse\r\n\x1a\n";

Checksum ToChecksum(XXH128_hash_t hash) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, hash);
  return std::bit_cast<Checksum>(canonical);
}

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string_view Describe(uint32_t content) {
  switch (static_cast<Format::Content>(content)) {
    case Format::Content::kProgram: return "a saved program";
    case Format::Content::kExport: return "an exported executable";
    case Format::Content::kCacheEntry: return "an entry of the cache";
  }
  return "of a kind that only a newer tenfuse knows";
}

}  // namespace

Checksum Document::Write(Format format, const Sink& sink) const {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  const auto put = [&](std::string_view bytes) {
    if (bytes.empty()) return;
    XXH3_128bits_update(&state, bytes.data(), bytes.size());
    sink(bytes);
  };
  const auto put_section = [&](std::string_view bytes) {
    put(BytesOf(uint64_t{bytes.size()}));
    put(bytes);
  };
  put(kMagic);
  put(BytesOf(static_cast<uint32_t>(format.content)));
  put(BytesOf(format.version));
  put_section(fields);
  for (const auto& section : sections) {
    const Tensor tensor = section();
    put_section({static_cast<const char*>(tensor.data()), static_cast<size_t>(tensor.bytes())});
  }
  const Checksum checksum = ToChecksum(XXH3_128bits_digest(&state));
  sink(BytesOf(checksum));
  return checksum;
}

DocumentView::DocumentView(std::string_view bytes, Format newest, std::string subject)
    : subject(std::move(subject)) {
  const std::string_view wanted = Describe(static_cast<uint32_t>(newest.content));
  if (bytes.empty()) Fail("{} is empty", this->subject);
  if (!bytes.starts_with(kMagic))
    Fail("{} is not {}, or its first bytes are damaged", this->subject, wanted);
  std::string_view rest = bytes.substr(0, bytes.size() - std::min(bytes.size(), sizeof(Checksum)));
  if (bytes.substr(rest.size()) != BytesOf(ToChecksum(XXH3_128bits(rest.data(), rest.size()))))
    RefuseAsDamaged("it is cut short, or its checksum is wrong");

  const auto take = [&](uint64_t count) {
    if (count > rest.size()) RefuseAsDamaged("a section runs past its end");
    rest.remove_prefix(count);
    return std::string_view(rest.data() - count, count);
  };
  const auto number = [&](auto value) {
    take(sizeof(value)).copy(reinterpret_cast<char*>(&value), sizeof(value));
    return value;
  };
  take(kMagic.size());
  if (const uint32_t content = number(uint32_t()); content != static_cast<uint32_t>(newest.content))
    Fail("{} is {}, not {}", this->subject, Describe(content), wanted);
  version = number(uint32_t());
  if (version == 0) RefuseAsDamaged("there is no format version 0");
  if (version > newest.version) {
    Fail("{} has format version {}, which is newer than this tenfuse's {}; upgrade tenfuse",
         this->subject, version, newest.version);
  }
  fields = take(number(uint64_t()));
  while (!rest.empty()) sections.push_back(take(number(uint64_t())));
}

void DocumentView::RefuseAsDamaged(std::string_view why) const {
  Fail("{} is damaged: {}", subject, why);
}

}  // namespace tenfuse::runtime
