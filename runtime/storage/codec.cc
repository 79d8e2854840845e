#include "runtime/storage/codec.h"

#include <protozero/varint.hpp>

#include "runtime/memory.h"

namespace tenfuse::runtime {

void Encoder::PutInteger(int64_t value) {
  protozero::write_varint(std::back_inserter(document.fields), protozero::encode_zigzag64(value));
}

void Encoder::Put(const std::string& text) {
  Put(text.size());
  document.fields += text;
}

void Encoder::Put(const Tensor& tensor) {
  const auto [entry, is_new] =
      sections_.try_emplace({tensor.data(), tensor.bytes()}, document.sections.size());
  if (is_new) document.sections.emplace_back([tensor] { return tensor; });
  Put(tensor.dtype());
  Put(entry->second);
}

int64_t Decoder::NextInteger() {
  const char* next = rest_.data();
  try {
    const uint64_t bits = protozero::decode_varint(&next, next + rest_.size());
    rest_.remove_prefix(next - rest_.data());
    return protozero::decode_zigzag64(bits);
  } catch (const protozero::exception&) {
    document_.RefuseAsDamaged("its fields end too soon");
  }
}

size_t Decoder::NextBelow(size_t limit) {
  const auto number = static_cast<size_t>(NextInteger());
  if (number >= limit) document_.RefuseAsDamaged("a count or a choice is out of range");
  return number;
}

void Decoder::Get(std::string& text) {
  const auto length = static_cast<size_t>(NextInteger());
  if (length > rest_.size()) document_.RefuseAsDamaged("its fields end too soon");
  text = rest_.substr(0, length);
  rest_.remove_prefix(length);
}

void Decoder::Get(Tensor& tensor) {
  const auto dtype = Next<DType>();
  tensor = Section(Next<size_t>(), dtype);
}

Tensor Decoder::Section(size_t number, DType dtype) {
  if (number >= document_.sections.size() || document_.sections[number].size() % ByteSize(dtype))
    document_.RefuseAsDamaged("a constant lacks its elements");
  const auto [entry, is_new] = sections_.try_emplace({number, dtype});
  if (is_new) {
    const std::string_view bytes = document_.sections[number];
    RequireValidElements(dtype, bytes);
    entry->second = NewConstant(dtype, {std::ssize(bytes) / ByteSize(dtype)});
    bytes.copy(static_cast<char*>(entry->second.data()), bytes.size());
  }
  return entry->second;
}

}  // namespace tenfuse::runtime
