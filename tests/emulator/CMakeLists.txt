# Stands in for the driver, NVRTC and cuBLASLt, and is built on their real headers.
find_package(Boost REQUIRED COMPONENTS context)
find_file(TENFUSE_REAL_NVRTC NAMES libnvrtc.so.13 libnvrtc.so.12 HINTS ${TENFUSE_CUDA_ROOT}/lib
          ${TENFUSE_CUDA_ROOT}/lib64 NO_DEFAULT_PATH REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(cuda_emulator SHARED ${sources})
target_include_directories(cuda_emulator PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(cuda_emulator SYSTEM PRIVATE ${TENFUSE_CUDA_ROOT}/include)
target_link_libraries(cuda_emulator PRIVATE Boost::context fmt::fmt ${CMAKE_DL_LIBS})
target_link_options(cuda_emulator PRIVATE LINKER:-Bsymbolic)
target_compile_options(cuda_emulator PRIVATE -fno-semantic-interposition)
target_compile_definitions(cuda_emulator PRIVATE
  REAL_NVRTC="${TENFUSE_REAL_NVRTC}" HOST_COMPILER="${CMAKE_CXX_COMPILER}"
  BUILTINS="${CMAKE_CURRENT_SOURCE_DIR}/builtins.inc" EMULATOR="$<TARGET_FILE:cuda_emulator>")
tenfuse_warnings(cuda_emulator)
