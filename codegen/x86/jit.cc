// LLVM's C interface is enough here, and compiles in a fraction of the time of its C++ headers.
#include "codegen/x86/jit.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <array>
#include <mutex>

#include "codegen/x86/distinct.h"
#include "codegen/x86/llvm_function.h"
#include "runtime/thread_pool.h"
#include "support/check.h"

namespace tenfuse::codegen {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";
// The code arrives vectorized, unrolled and hoisted. What is left is to put locals in registers.
constexpr const char* kPasses = "function(sroa,early-cse,simplifycfg)";

template <typename Handle>
auto Own(Handle* handle, void (*dispose)(Handle*)) {
  return std::unique_ptr<Handle, void (*)(Handle*)>(handle, dispose);
}

void Check(LLVMErrorRef error) {
  if (error) throw InternalError(Own(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).get());
}

// For calls that return true on failure, and may set a message either way.
template <typename Call>
void CheckCall(const Call& call) {
  char* message = nullptr;
  const bool failed = call(&message);
  const auto text = Own(message, LLVMDisposeMessage);
  if (failed) throw InternalError(std::string("LLVM: ") + text.get());
}

void InitializeLlvm() {
  [[maybe_unused]] static const bool done = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    // Our order interleaves independent chains. LLVM's schedulers would string them out again to
    // save registers, which costs a third of the speed of math functions. The options are global,
    // but this copy of LLVM is ours alone.
    const std::array options = {"tenfuse", "-pre-RA-sched=source", "-enable-misched=false",
                                "-enable-post-misched=false"};
    LLVMParseCommandLineOptions(options.size(), options.data(), nullptr);
    return true;
  }();
}

// A module with a context and a target machine of its own, so that each can go to another thread.
class Module {
 public:
  explicit Module(const CpuTarget& target) : target_(target) {
    InitializeLlvm();
    LLVMTargetRef x86 = nullptr;
    CheckCall([&](char** message) { return LLVMGetTargetFromTriple(kTriple, &x86, message); });
    machine_.reset(LLVMCreateTargetMachine(x86, kTriple, target.LlvmName().c_str(), "",
                                           LLVMCodeGenLevelDefault, LLVMRelocPIC,
                                           LLVMCodeModelSmall));
    LLVMSetTarget(module_, kTriple);
    LLVMSetModuleDataLayout(
        module_, Own(LLVMCreateTargetDataLayout(machine_.get()), LLVMDisposeTargetData).get());
  }

  void Add(const Function& function) { EmitFunction(module_, function, target_); }

  std::string Text() {
    Optimize();
    return Own(LLVMPrintModuleToString(module_), LLVMDisposeMessage).get();
  }

  std::string Object() {
    Optimize();
    LLVMMemoryBufferRef buffer = nullptr;
    CheckCall([&](char** message) {
      return LLVMTargetMachineEmitToMemoryBuffer(machine_.get(), module_, LLVMObjectFile, message,
                                                 &buffer);
    });
    const auto owner = Own(buffer, LLVMDisposeMemoryBuffer);
    return {LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
  }

 private:
  void Optimize() {
    CheckCall(
        [&](char** message) { return LLVMVerifyModule(module_, LLVMReturnStatusAction, message); });
    const auto options = Own(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
    Check(LLVMRunPasses(module_, kPasses, machine_.get(), options.get()));
  }

  const CpuTarget& target_;
  std::unique_ptr<LLVMOpaqueTargetMachine, void (*)(LLVMTargetMachineRef)> machine_{
      nullptr, LLVMDisposeTargetMachine};
  std::unique_ptr<LLVMOpaqueContext, void (*)(LLVMContextRef)> context_{LLVMContextCreate(),
                                                                        LLVMContextDispose};
  LLVMModuleRef module_ =
      LLVMModuleCreateWithNameInContext("tenfuse", context_.get());  // The context owns it.
};

}  // namespace

runtime::CpuCode CompileObjects(std::span<const Function> functions, const CpuTarget& target,
                                int threads, const Progress& progress) {
  constexpr size_t kFunctionsPerModule = 4;
  runtime::CpuCode code{target.level};
  std::vector<const Function*> distinct;
  for (const size_t twin : FirstTwins(functions)) {
    if (twin == code.functions.size()) distinct.push_back(&functions[twin]);
    code.functions.push_back(functions[twin].name);
  }
  const size_t count =
      std::max(std::min<size_t>(distinct.size(), threads), distinct.size() / kFunctionsPerModule);
  code.objects.resize(count);
  // Emitting adds to the IR's context, so one thread at a time does it. Most of the time comes
  // after.
  std::mutex emitting;
  const auto compile = [&](size_t file) {
    Module module(target);
    for (size_t i = file; i < distinct.size(); i += count) {
      const std::scoped_lock lock(emitting);
      module.Add(*distinct[i]);
    }
    code.objects[file] = module.Object();
  };
  runtime::ForEachInParallel(count, threads, compile, progress);
  return code;
}

std::string PrintLlvm(std::span<const Function> functions, const CpuTarget& target) {
  Module module(target);
  const std::vector<size_t> twins = FirstTwins(functions);
  for (size_t i = 0; i < functions.size(); ++i) {
    if (twins[i] == i) module.Add(functions[i]);
  }
  return module.Text();
}

}  // namespace tenfuse::codegen
