// libFuzzer's entry points. TENFUSE_READER names the reader.
//
// Changing bytes blindly mostly breaks a length, which is refused at once. So most mutations keep a
// file well formed, and give one number an awkward value, or drop or repeat one field.
#include <array>
#include <cstdint>
#include <cstdlib>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>

#include "readers.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

std::string_view Reader() {
  const char* name = std::getenv("TENFUSE_READER");
  return name ? name : "";
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }

  std::string Mutate(std::string bytes) {
    const size_t end = std::min(bytes.find(tenfuse::testing::kSeparator), bytes.size());
    if (end == 0) return bytes;
    const std::string first = bytes.substr(0, end);
    const bool is_protobuf = Reader() == "onnx" || Reader() == "pdmodel";
    return bytes.replace(0, end,
                         is_protobuf          ? InMessage(first)
                         : Reader() == "json" ? InText(first)
                                              : InFields(first));
  }

 private:
  int64_t Awkward() {
    constexpr std::array kBits = {6, 16, 24, 31, 32, 48, 62, 63};
    if (Below(2) == 0) return static_cast<int64_t>(Below(12)) - 3;
    const uint64_t near = (uint64_t{1} << kBits[Below(kBits.size())]) + Below(3) - 1;
    return static_cast<int64_t>(Below(3) == 0 ? -near : near);
  }

  std::string InText(std::string text) {
    constexpr const char* kDigits = "-0123456789";
    const size_t start = text.find_first_of(kDigits, Below(text.size()));
    if (start == std::string::npos) return text;
    return text.replace(start, text.find_first_not_of(kDigits, start) - start,
                        std::to_string(Awkward()));
  }

  // Our own files are varints, apart from names, whose letters are left alone.
  std::string InFields(std::string bytes) {
    size_t start = Below(bytes.size());
    while (start > 0 && (bytes[start] >= 'A' || bytes[start - 1] < 0)) --start;
    size_t length = 1;
    while (start + length < bytes.size() && bytes[start + length - 1] < 0) ++length;
    std::string varint;
    protozero::write_varint(std::back_inserter(varint), protozero::encode_zigzag64(Awkward()));
    return bytes.replace(start, length, varint);
  }

  std::string InMessage(std::string bytes) try {
    using protozero::pbf_wire_type;
    const size_t place = Below(bytes.size());
    protozero::pbf_reader reader(bytes);
    for (size_t start = 0; reader.next(); start = bytes.size() - reader.length()) {
      protozero::pbf_reader field = reader;
      const uint32_t tag = reader.tag();
      reader.skip();
      const size_t length = bytes.size() - reader.length() - start;
      if (start + length <= place) continue;
      std::string changed;
      if (Below(16) == 0) {
        changed = Below(2) == 0 ? "" : bytes.substr(start, length) + bytes.substr(start, length);
      } else if (field.wire_type() == pbf_wire_type::length_delimited) {
        const std::string inner = field.get_string();
        protozero::pbf_writer(changed).add_string(tag, inner.empty() ? "" : InMessage(inner));
      } else {
        protozero::pbf_writer(changed).add_int64(tag, Awkward());
      }
      return bytes.replace(start, length, changed);
    }
    return bytes;
  } catch (const protozero::exception&) {  // It is a name, or a tensor's elements.
    const int64_t value = Awkward();
    if (bytes.size() % sizeof(value) != 0) return bytes;
    return bytes.replace(Below(bytes.size()) & -sizeof(value), sizeof(value),
                         reinterpret_cast<const char*>(&value), sizeof(value));
  }

  std::mt19937 random_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Mutator mutator(seed);
  if (mutator.Below(4) == 0) return LLVMFuzzerMutate(data, size, most);
  auto* bytes = reinterpret_cast<char*>(data);
  return mutator.Mutate({bytes, size}).copy(bytes, most);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tenfuse::testing::Read(Reader(), {reinterpret_cast<const char*>(data), size});
  return 0;
}
