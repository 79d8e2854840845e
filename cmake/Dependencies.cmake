find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
# Shared: isl's static archives are not position-independent.
pkg_check_modules(isl REQUIRED IMPORTED_TARGET isl)

# Only their headers are used.
pkg_check_modules(highway REQUIRED libhwy)
pkg_check_modules(xxhash REQUIRED libxxhash)
add_library(tenfuse_runtime_headers INTERFACE)
target_include_directories(tenfuse_runtime_headers SYSTEM INTERFACE
                           ${highway_INCLUDE_DIRS} ${xxhash_INCLUDE_DIRS})

find_package(nlohmann_json 3.11 REQUIRED)

# Reads model files. It is only headers, so it cannot clash with the host program's protobuf.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
add_library(tenfuse_protozero INTERFACE)
target_include_directories(tenfuse_protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
llvm_map_components_to_libnames(llvm_libraries passes x86codegen x86desc x86info)
add_library(tenfuse_llvm INTERFACE)
target_include_directories(tenfuse_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tenfuse_llvm INTERFACE ${llvm_libraries})
