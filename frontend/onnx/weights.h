#pragma once

#include "frontend/onnx/model.h"
#include "runtime/storage/files.h"

namespace tenfuse::onnx {

// Turns stored tensors into constants, from the model's own bytes or from its external data.
class Weights {
 public:
  // Of a model that came from memory.
  explicit Weights(std::string_view contents)
      : contents_(contents), file_bytes_(std::ssize(contents)) {}
  explicit Weights(const std::filesystem::path& model_path);

  std::string_view model_contents() const { return contents_; }
  Value Load(NetBuilder& b, const StoredTensor& stored);

 private:
  const runtime::MappedFile& Open(const std::filesystem::path& path, std::string_view role);
  std::filesystem::path Locate(const StoredTensor& stored) const;

  std::filesystem::path model_path_;
  std::map<std::filesystem::path, runtime::MappedFile> files_;
  std::string_view contents_;
  int64_t file_bytes_ = 0;
  int64_t loaded_bytes_ = 0;
};

}  // namespace tenfuse::onnx
