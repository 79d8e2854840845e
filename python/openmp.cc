#include <tenfuse/openmp.h>

#include <bit>

#include "casters.h"

namespace tenfuse::python {

void BindOpenMp(nb::module_& module) {
  module.def(
      "call_on_openmp",
      [](uintptr_t parallel, uintptr_t thread_number, const nb::callable& function,
         const nb::tuple& arguments) {
        const OpenMpThreads threads(std::bit_cast<OpenMpThreads::Parallel>(parallel),
                                    std::bit_cast<OpenMpThreads::ThreadNumber>(thread_number));
        return function(*arguments);
      },
      "For the PyTorch backend. It takes the addresses of two functions: see <tenfuse/openmp.h>.");
}

}  // namespace tenfuse::python
