#include <tenfuse/runtime.h>

#include <deque>

#include "runtime/cpu_count.h"
#include "runtime/runnable.h"
#include "support/check.h"

struct tenfuse_model {  // NOLINT(readability-identifier-naming)
  tenfuse::runtime::Exported exported;
  std::deque<tenfuse::Tensor::Dims> shapes;
  std::vector<tenfuse_tensor> inputs;

  const tenfuse::runtime::Signature& signature() const {
    return std::visit([](const auto& each) -> const auto& { return each.signature; },
                      exported.runnable);
  }
};

namespace tenfuse {
namespace {

thread_local std::string latest_error;

template <typename Function>
auto OrNull(const Function& function) noexcept -> decltype(function()) {
  try {
    return function();
  } catch (const std::exception& error) {
    latest_error = error.what();
    return nullptr;
  }
}

// The views that the caller gets lie just after one whose data points here.
class Results {
 public:
  explicit Results(std::vector<Tensor> tensors) : tensors_(std::move(tensors)) {
    views_ = {{.data = this}};
    for (const Tensor& tensor : tensors_) views_.push_back(ViewOf(tensor));
  }

  const tenfuse_tensor* views() const { return views_.data() + 1; }
  static Results* Behind(const tenfuse_tensor* views) {
    return static_cast<Results*>(views[-1].data);
  }

 private:
  tenfuse_tensor ViewOf(const Tensor& tensor) {
    std::vector<tenfuse_tensor> parts;
    for (const Tensor& part : tensor.parts()) parts.push_back(ViewOf(part));
    const size_t count = parts.size();
    return {Name(tensor.dtype()).data(),  // NOLINT(bugprone-suspicious-stringview-data-usage)
            tensor.shape().size(),
            tensor.shape().data(),
            tensor.data(),
            count,
            count == 0 ? nullptr : parts_.emplace_back(std::move(parts)).data()};
  }

  std::vector<Tensor> tensors_;
  std::vector<tenfuse_tensor> views_;
  std::vector<std::vector<tenfuse_tensor>> parts_;
};

std::unique_ptr<tenfuse_model> Load(const char* path, int threads) {
  if (!path) Fail("tenfuse_load: the path is null");
  auto model = std::make_unique<tenfuse_model>(runtime::Exported::Read(path));
  LoadCode(model->exported.runnable, runtime::ThreadCount("tenfuse_load", threads));
  const runtime::Signature& signature = model->signature();
  for (const runtime::Signature::Input& input : signature.inputs) {
    Tensor::Dims& shape = model->shapes.emplace_back();
    for (const runtime::Signature::Dimension& dimension : input.shape) {
      const int64_t size = signature.initial_sizes.at(dimension.slot);
      shape.push_back(!dimension.binds && dimension.text == std::to_string(size) ? size : -1);
    }
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
    model->inputs.push_back({Name(input.dtype).data(), shape.size(), shape.data()});
  }
  return model;
}

std::vector<Tensor> Run(const tenfuse_model* model, std::span<const tenfuse_tensor> inputs) {
  if (!model || (!inputs.data() && !inputs.empty())) Fail("tenfuse_run: an argument is null");
  std::vector<Tensor> views;
  views.reserve(inputs.size());
  for (const tenfuse_tensor& input : inputs) {
    if (!input.dtype || input.rank > kMaxRank || (input.rank > 0 && !input.shape))
      Fail("tenfuse_run: input {} needs a dtype, and a shape of at most {} sizes", views.size(),
           kMaxRank);
    views.push_back(
        Tensor::View(ParseDType(input.dtype), input.data, {input.shape, input.shape + input.rank}));
  }
  return std::visit([&](const auto& each) { return each.Run(views, Stream()); },
                    model->exported.runnable);
}

}  // namespace
}  // namespace tenfuse

const char* tenfuse_error() { return tenfuse::latest_error.c_str(); }

tenfuse_model* tenfuse_load(const char* path, int threads) {
  return tenfuse::OrNull([&] { return tenfuse::Load(path, threads).release(); });
}
void tenfuse_unload(tenfuse_model* model) { delete model; }

size_t tenfuse_input_count(const tenfuse_model* model) { return model->inputs.size(); }
const char* tenfuse_input_name(const tenfuse_model* model, size_t number) {
  return number < model->inputs.size() ? model->signature().inputs[number].name.c_str() : nullptr;
}
const tenfuse_tensor* tenfuse_input(const tenfuse_model* model, size_t number) {
  return number < model->inputs.size() ? &model->inputs[number] : nullptr;
}

size_t tenfuse_output_count(const tenfuse_model* model) {
  return model->exported.output_names.size();
}
const char* tenfuse_output_name(const tenfuse_model* model, size_t number) {
  const std::vector<std::string>& names = model->exported.output_names;
  return number < names.size() ? names[number].c_str() : nullptr;
}

const tenfuse_tensor* tenfuse_run(const tenfuse_model* model, const tenfuse_tensor* inputs,
                                  size_t input_count) {
  return tenfuse::OrNull(
      [&] { return (new tenfuse::Results(tenfuse::Run(model, {inputs, input_count})))->views(); });
}
void tenfuse_release(const tenfuse_tensor* results) {
  if (results) delete tenfuse::Results::Behind(results);
}
