#include "lock.h"

#include <unistd.h>

namespace tenfuse::python {
namespace {

template <typename Function>
auto UnlessExiting(const Function& function) noexcept {
  try {
    return function();
  } catch (...) {  // Only pthread_exit unwinds from there.
    while (true) pause();
  }
}

}  // namespace

Unlocked::~Unlocked() {
  UnlessExiting([&] { PyEval_RestoreThread(state_); });
}

Locked::Locked() : state_(UnlessExiting(PyGILState_Ensure)) {}

nanobind::object CallBack(nanobind::handle function, const nanobind::tuple& arguments) {
  PyObject* result =
      UnlessExiting([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

void CheckSignals() {
  if (gettid() != getpid()) return;  // Handlers run on the main thread alone.
  const Locked locked;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

}  // namespace tenfuse::python
