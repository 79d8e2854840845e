// LLVM's C interface is enough here, and compiles in a fraction of the time of ORC's C++ headers.
#include "codegen/x86/jit.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <array>
#include <mutex>
#include <set>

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

std::string FunctionName(size_t number) { return fmt::format("tenfuse_step_{}", number); }

// A module with a context and a target machine of its own, so that each can go to another thread.
class Module {
 public:
  explicit Module(const CpuTarget& target) : target_(target) {
    InitializeLlvm();
    LLVMTargetRef x86 = nullptr;
    CheckCall([&](char** message) { return LLVMGetTargetFromTriple(kTriple, &x86, message); });
    machine_.reset(LLVMCreateTargetMachine(x86, kTriple, target.processor.c_str(),
                                           target.features.c_str(), LLVMCodeGenLevelDefault,
                                           LLVMRelocPIC, LLVMCodeModelSmall));
    LLVMSetTarget(module_, kTriple);
    LLVMSetModuleDataLayout(
        module_, Own(LLVMCreateTargetDataLayout(machine_.get()), LLVMDisposeTargetData).get());
  }

  void Add(size_t number, const Function& function) {
    EmitFunction(module_, FunctionName(number), function, target_);
  }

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

Objects CompileObjects(std::span<const Function> functions, const CpuTarget& target, int threads) {
  // Emitting adds to the IR's context, so one thread at a time does it. Most of the time comes
  // after.
  constexpr size_t kFunctionsPerModule = 4;
  Objects objects{.twins = FirstTwins(functions)};
  const std::set<size_t> set(objects.twins.begin(), objects.twins.end());
  const std::vector<size_t> distinct(set.begin(), set.end());
  const size_t count =
      std::max(std::min<size_t>(distinct.size(), threads), distinct.size() / kFunctionsPerModule);
  objects.files.resize(count);
  std::mutex emitting;
  runtime::ForEachInParallel(count, threads, [&](size_t file) {
    Module module(target);
    for (size_t i = file; i < distinct.size(); i += count) {
      const std::scoped_lock lock(emitting);
      module.Add(distinct[i], functions[distinct[i]]);
    }
    objects.files[file] = module.Object();
  });
  return objects;
}

runtime::CpuCode LoadObjects(const Objects& objects) {
  InitializeLlvm();
  LLVMOrcLLJITRef jit = nullptr;
  Check(LLVMOrcCreateLLJIT(&jit, nullptr));
  runtime::CpuCode code{
      .owner = {jit, [](LLVMOrcLLJITRef each) { LLVMConsumeError(LLVMOrcDisposeLLJIT(each)); }}};
  for (const std::string& object : objects.files) {
    Check(LLVMOrcLLJITAddObjectFile(
        jit, LLVMOrcLLJITGetMainJITDylib(jit),
        LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "kernels")));
  }
  for (const size_t i : objects.twins) {
    LLVMOrcExecutorAddress address = 0;
    Check(LLVMOrcLLJITLookup(jit, &address, FunctionName(i).c_str()));
    code.functions.push_back(
        reinterpret_cast<runtime::KernelFunction>(address));  // NOLINT(performance-no-int-to-ptr)
  }
  return code;
}

std::string PrintLlvm(std::span<const Function> functions, const CpuTarget& target) {
  Module module(target);
  const std::vector<size_t> twins = FirstTwins(functions);
  for (size_t i = 0; i < functions.size(); ++i) {
    if (twins[i] == i) module.Add(i, functions[i]);
  }
  return module.Text();
}

}  // namespace tenfuse::codegen
