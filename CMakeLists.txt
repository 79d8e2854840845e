cmake_minimum_required(VERSION 4.4)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # So that a wheel, or another checkout, reuses what this one compiled.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} CCACHE_NOHASHDIR=1
                                  CCACHE_IGNOREOPTIONS=-Werror ${CCACHE})
endif()

# C is for LLVM's package file, which runs C compiler checks.
project(tenfuse VERSION 0.3.0 LANGUAGES C CXX)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "tenfuse needs GCC 16 or later, found ${CMAKE_CXX_COMPILER_VERSION}")
endif()

option(TENFUSE_PYTHON "Build the Python package" OFF)
option(TENFUSE_DEVELOPER "Build the tests, examples and benchmarks, with warnings as errors" OFF)

set(TENFUSE_SANITIZE "" CACHE STRING "A list for Clang's -fsanitize")
set(TENFUSE_CUDA_ROOT "" CACHE PATH "For the tests' CUDA emulator: has cuda.h, nvrtc.h and NVRTC")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_link_options(LINKER:--enable-new-dtags)  # So that LD_LIBRARY_PATH comes before our own paths.

if(TENFUSE_SANITIZE)
  add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS
                      -fsanitize=${TENFUSE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${TENFUSE_SANITIZE})
  link_libraries(hwy)  # For its assertions.
else()
  set(TENFUSE_NO_UNDEFINED LINKER:-z,defs)  # A sanitizer's own symbols are in the executable.
endif()

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# These two need no shared library but C's, so that the runtime is one file to deploy.
tenfuse_layer(support USES fmt::fmt PRIVATE fmt::fmt-header-only)
tenfuse_layer(runtime USES tenfuse_support Threads::Threads ${CMAKE_DL_LIBS}
              PRIVATE fmt::fmt-header-only tenfuse_runtime_headers tenfuse_protozero)
tenfuse_layer(ir USES tenfuse_support PRIVATE PkgConfig::isl)
tenfuse_layer(hlir USES tenfuse_ir)
tenfuse_layer(codegen USES tenfuse_ir tenfuse_runtime PRIVATE tenfuse_llvm)
tenfuse_layer(frontend USES tenfuse_hlir tenfuse_codegen
              PRIVATE tenfuse_protozero nlohmann_json::nlohmann_json)

# The hand-written kernels count on the vectorizer. Highway's scalar copies of them go unused.
# Unless constants are merged, it copies its tables to the stack, and sorts four times as slowly.
file(GLOB routines CONFIGURE_DEPENDS runtime/cpu/*.cc)
set_source_files_properties(${routines} PROPERTIES
  COMPILE_OPTIONS "-O3;-fmerge-all-constants;-Wno-unused-function"
  COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL);HWY_DISABLE_PCLMUL_AES")

tenfuse_library(tenfuse NAME tenfuse LAYERS ${TENFUSE_LAYERS})
target_compile_features(tenfuse PUBLIC cxx_std_20)  # All that the public headers need.
tenfuse_library(tenfuse_c NAME runtime LAYERS tenfuse_support tenfuse_runtime)
set_target_properties(tenfuse_c PROPERTIES OUTPUT_NAME tenfuse_runtime)
tenfuse_carry_libstdcxx(tenfuse_c)

if(TENFUSE_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()
if(TENFUSE_DEVELOPER)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
