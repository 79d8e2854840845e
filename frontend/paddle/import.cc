#include <tenfuse/paddle.h>

#include "frontend/importing/missing.h"
#include "frontend/paddle/operators.h"
#include "frontend/paddle/parameters.h"
#include "frontend/paddle/scope.h"
#include "runtime/storage/files.h"

namespace tenfuse {
namespace paddle {
namespace {

namespace fs = std::filesystem;

// Links that lead nowhere count, so that the error names them.
bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

fs::path LocateProgram(const fs::path& prefix) {
  if (prefix.native().find('\0') != std::string::npos) Fail("a path cannot hold a null character");
  for (const char* extension : {".json", ".pdmodel"}) {
    if (Exists(prefix.native() + extension)) return prefix.native() + extension;
  }
  const fs::path extension = prefix.extension();
  if (extension == ".json" || extension == ".pdmodel" || extension == ".pdiparams") {
    Fail("give the path without its extension, as to paddle.jit.save: '{}'",
         fs::path(prefix).replace_extension().string());
  }
  if (std::error_code ignored; fs::is_directory(prefix, ignored)) {
    Fail("'{}' is a folder; add the name that the model's files share, as in '{}'", prefix.string(),
         (prefix / "inference").string());
  }
  Fail("the program is missing: there is no '{0}.json' or '{0}.pdmodel'{1}", prefix.string(),
       Exists(prefix.native() + ".pdparams") || extension == ".pdparams"
           ? "; a .pdparams file holds only weights, so export the model with paddle.jit.save"
           : "");
}

Model ReadModel(const fs::path& path) {
  const runtime::MappedFile file(path, "the program file");
  const std::string subject = "'" + path.string() + "'";
  if (file.contents().empty()) Fail("{} is empty", subject);
  const bool is_json = path.native().ends_with(".json");
  Model model = (is_json ? ReadJson : ReadPdmodel)(file.contents(), subject);
  if (model.outputs.empty()) Fail("{} has no outputs; save it with paddle.jit.save", subject);
  return model;
}

void FindMissing(Format format, const Block& block, std::map<std::string, Names>& missing) {
  for (const Operation& operation : block.operations) {
    if (!FindOperator(format, operation.type))
      missing[operation.type].push_back(LabelOf(operation));
    for (const Block& nested : operation.blocks) FindMissing(format, nested, missing);
  }
}

Program Translate(const fs::path& prefix) {
  const Model model = ReadModel(LocateProgram(prefix));
  std::map<std::string, Names> missing;
  FindMissing(model.format, model.body, missing);
  RefuseMissing(missing);

  Import import{model, NetBuilder(prefix.filename())};
  Scope scope(import);
  for (const Declaration& input : model.inputs) {
    const Shape shape(input.shape.begin(), input.shape.end());
    scope.Bind(input.variable, import.b.CreateInput(input.dtype, shape, input.name));
  }
  for (const auto& [variable, value] :
       LoadParameters(import.b, prefix.native() + ".pdiparams", model.parameters))
    scope.Bind(variable, value);
  scope.Run(model.body);
  Variables outputs;
  Names names;
  for (const Declaration& output : model.outputs) {
    outputs.push_back(scope.Get(output.variable).variable);
    names.push_back(output.name);
  }
  return import.b.Build(outputs).WithOutputNames(names);
}

}  // namespace
}  // namespace paddle

Program FromPaddle(const std::filesystem::path& path_prefix) {
  return paddle::Translate(path_prefix);
}

}  // namespace tenfuse
