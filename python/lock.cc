#include "lock.h"

#include <unistd.h>

namespace tenfuse::python {
namespace {

template <typename Function>
auto UnlessExiting(const Function& take_lock) noexcept {
  try {
    return take_lock();
  } catch (...) {  // Only pthread_exit unwinds from there.
    while (true) pause();
  }
}

}  // namespace

Unlocked::~Unlocked() {
  UnlessExiting([&] { PyEval_RestoreThread(state_); });
}

Locked::Locked() : state_(UnlessExiting(PyGILState_Ensure)) {}

void CheckSignals() {
  if (gettid() != getpid()) return;  // Handlers run on the main thread alone.
  const Locked locked;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

}  // namespace tenfuse::python
