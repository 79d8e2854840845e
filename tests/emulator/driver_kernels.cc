// The stand-in driver's modules, launches and graphs.
#include <algorithm>
#include <cstring>
#include <list>
#include <memory>

#include "controls.h"
#include "devices.h"
#include "threads.h"

using namespace emulator;

namespace {

struct Function {
  std::weak_ptr<const std::string> source;  // Gone once the module is unloaded.
  std::string name;
  int device;
};

struct Module {
  std::shared_ptr<const std::string> source;
  std::list<Function> functions;
};

// It holds copies of its arguments, as the driver does.
class Launch {
 public:
  explicit Launch(const CUDA_KERNEL_NODE_PARAMS& node)
      : function_(*reinterpret_cast<Function*>(node.func)),
        kernel_(&Kernel::Get(*function_.source.lock(), function_.name)),
        grid_{node.gridDimX, node.gridDimY, node.gridDimZ},
        block_{node.blockDimX, node.blockDimY, node.blockDimZ} {
    Require(function_.device == Device::Current().number, "the function is of another context",
            CUDA_ERROR_INVALID_HANDLE);
    Require(grid_.x > 0 && grid_.x <= INT32_MAX && block_.x * block_.y > 0 &&
                block_.x * block_.y <= kernel_->most_threads,
            "the launch's shape is invalid");
    Require(grid_.y * grid_.z * block_.z == 1 && node.sharedMemBytes == 0 && !node.extra,
            "the launch's shape is not emulated");
    for (const size_t* size = kernel_->entry.argument_sizes; *size != 0; ++size) {
      const auto* bytes = static_cast<const char*>(node.kernelParams[arguments_.size()]);
      arguments_.emplace_back(bytes, bytes + *size);
    }
  }

  bool HasSameKernel(const Launch& other) const { return kernel_ == other.kernel_; }

  void operator()() {
    Require(!function_.source.expired(), "a module was unloaded while its kernel was queued",
            CUDA_ERROR_LAUNCH_FAILED);
    std::vector<void*> pointers;
    pointers.reserve(arguments_.size());
    for (std::vector<char>& argument : arguments_) pointers.push_back(argument.data());
    const std::string fault = RunGrid(*kernel_, grid_, block_, pointers.data());
    Require(fault.empty(), function_.name + ": " + fault, CUDA_ERROR_LAUNCH_FAILED);
  }

 private:
  Function function_;
  const Kernel* kernel_;
  Dim3 grid_;
  Dim3 block_;
  std::vector<std::vector<char>> arguments_;
};

// Only chains are emulated. A node's handle is its number from 1.
using Graph = std::vector<Launch>;

Graph& Of(void* graph) { return *static_cast<Graph*>(graph); }
size_t NumberOf(CUgraphNode node) { return reinterpret_cast<size_t>(node); }

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return Call([&] {
    std::string source = static_cast<const char*>(image);
    Require(std::stoi(source) == kArchitectures.at(Device::Current().number),
            "no kernel image is available", CUDA_ERROR_NO_BINARY_FOR_GPU);
    source.erase(0, source.find('\n'));
    const size_t place = controls.edit_from ? source.rfind(controls.edit_from) : std::string::npos;
    if (place != std::string::npos)
      source.replace(place, std::strlen(controls.edit_from), controls.edit_to);
    *module = reinterpret_cast<CUmodule>(new Module{std::make_shared<std::string>(source)});
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return Call([&] {
    Module& module = *reinterpret_cast<Module*>(handle);
    Require(module.source->find(std::string(" ") + name + "(") != std::string::npos,
            "named symbol not found", CUDA_ERROR_NOT_FOUND);
    module.functions.push_back({module.source, name, Device::Current().number});
    *function = reinterpret_cast<CUfunction>(&module.functions.back());
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return Call([&] { delete reinterpret_cast<Module*>(module); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  return Call([&] {
    ++controls.kernel_launches;
    Device::Current()[stream].Give(Launch({function, grid_x, grid_y, grid_z, block_x, block_y,
                                           block_z, shared_bytes, arguments, extra}));
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  *graph = reinterpret_cast<CUgraph>(new Graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph handle, const CUgraphNode* after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return Call([&] {
    Graph& graph = Of(handle);
    Require(graph.empty() ? count == 0 : count == 1 && NumberOf(*after) == graph.size(),
            "the node may run beside another");
    graph.emplace_back(*parameters);
    *node = reinterpret_cast<CUgraphNode>(graph.size());  // NOLINT(performance-no-int-to-ptr)
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return Call([&] {
    ++controls.graphs_made;
    *executable = reinterpret_cast<CUgraphExec>(new Graph(Of(graph)));
  });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return Call([&] {
    Launch& old = Of(executable).at(NumberOf(node) - 1);
    const Launch next(*parameters);
    Require(next.HasSameKernel(old), "a change of kernel is not emulated");
    old = next;
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return Call([&] {
    Stream& stream = Device::Current()[handle];
    Require(!stream.is_capturing, "a graph cannot be launched in a capture",
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    ++controls.graph_launches;
    for (const Launch& launch : Of(executable)) stream.Give(launch);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  delete &Of(executable);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete &Of(graph);
  return CUDA_SUCCESS;
}
