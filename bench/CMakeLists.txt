find_package(benchmark REQUIRED)
add_executable(overhead overhead.cc)
target_link_libraries(overhead PRIVATE tenfuse benchmark::benchmark_main)
tenfuse_warnings(overhead)
