// The file has no names or index: only the tensors, one after another in the order of their names.
#include "frontend/paddle/parameters.h"

#include <protozero/exception.hpp>

#include "runtime/storage/files.h"
#include "support/check.h"
#include "support/text.h"

namespace tenfuse::paddle {
namespace {

std::string_view TakeBytes(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) Fail("it is truncated, or has too few tensors");
  const std::string_view bytes = rest.substr(0, count);
  rest.remove_prefix(count);
  return bytes;
}

template <typename T>
T Take(std::string_view& rest) {
  T number;
  TakeBytes(rest, sizeof(T)).copy(reinterpret_cast<char*>(&number), sizeof(T));
  return number;
}

Tensor TakeTensor(std::string_view& rest, const Declaration& declared) try {
  // Two versions, and between them the levels of sequence offsets, which no parameter has.
  if (Take<uint32_t>(rest) != 0 || Take<uint64_t>(rest) != 0 || Take<uint32_t>(rest) != 0)
    throw protozero::exception();
  const Declaration stored = ReadTensorType(TakeBytes(rest, Take<uint32_t>(rest)));
  const auto fits = [](int64_t size, int64_t wanted) { return size == wanted || wanted == -1; };
  if (stored.dtype != declared.dtype || !std::ranges::equal(stored.shape, declared.shape, fits)) {
    Fail("it does not match the program: it holds {}{} in place of {}{}", Name(stored.dtype),
         ListText(stored.shape), Name(declared.dtype), ListText(declared.shape));
  }
  const auto view = [&](const void* data) {
    return Tensor::View(stored.dtype, data, stored.shape);
  };
  const std::string_view data = TakeBytes(rest, view(nullptr).bytes());
  runtime::RequireValidElements(stored.dtype, data);
  return view(data.data());
} catch (const protozero::exception&) {
  Fail("it is damaged, or was not written by paddle.jit.save");
}

}  // namespace

std::map<std::string, Value> LoadParameters(NetBuilder& b, const std::filesystem::path& path,
                                            std::vector<Declaration> declared) {
  std::error_code ignored;
  if (declared.empty() && !std::filesystem::exists(path, ignored)) return {};
  const runtime::MappedFile file(path, "the parameter file");
  std::string_view rest = file.contents();
  std::ranges::sort(declared, {}, &Declaration::name);
  std::map<std::string, Value> by_name;
  std::map<std::string, Value> by_variable;
  for (const Declaration& parameter : declared) {
    try {
      if (!by_name.contains(parameter.name)) {
        const Tensor tensor = TakeTensor(rest, parameter);
        by_name.emplace(parameter.name, OfConstant(b, tensor));
        file.Release(tensor.bytes());
      }
    } catch (const Error& error) {
      Fail("the parameter file '{}', at '{}': {}", path.string(), parameter.name, error.what());
    }
    by_variable.emplace(parameter.variable, by_name.at(parameter.name));
  }
  if (!rest.empty()) {
    Fail("the parameter file '{}' does not match the program: {} bytes follow its {} parameters",
         path.string(), rest.size(), by_name.size());
  }
  return by_variable;
}

}  // namespace tenfuse::paddle
