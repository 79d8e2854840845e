find_package(benchmark REQUIRED)
add_executable(overhead overhead.cc)
target_link_libraries(overhead PRIVATE tenfuse benchmark::benchmark_main)
tenfuse_warnings(overhead)

add_executable(call call.cc)
target_link_libraries(call PRIVATE tenfuse)
tenfuse_warnings(call)
