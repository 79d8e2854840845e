// A thread may still be compiling or running when another one exits. So our libraries destroy no
// static object, not even LLVM's: the linker sends each request for that here.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
