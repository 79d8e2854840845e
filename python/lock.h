#pragma once

#include <nanobind/nanobind.h>

// Python's global lock. While it exits, Python before 3.14 ends any other thread that asks for the
// lock, which aborts the process if C++ frames are in the way. With these the thread waits instead.
namespace tenfuse::python {

class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  ~Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  PyThreadState* state_;
};

class Locked {
 public:
  Locked();
  ~Locked() { PyGILState_Release(state_); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  PyGILState_STATE state_;
};

// Python code may give up the lock and ask for it again at any point.
nanobind::object CallBack(nanobind::handle function, const nanobind::tuple& arguments = {});

// Runs Python's signal handlers, and so raises KeyboardInterrupt after Ctrl-C.
void CheckSignals();

}  // namespace tenfuse::python
