find_package(GTest REQUIRED)
include(GoogleTest)

add_library(tenfuse_readers OBJECT fuzz/readers.cc fuzz/entry.cc)
target_include_directories(tenfuse_readers PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenfuse_readers PUBLIC tenfuse fmt::fmt)
tenfuse_warnings(tenfuse_readers)
if(TENFUSE_SANITIZE MATCHES fuzzer)
  add_executable(tenfuse_fuzzer)
  target_link_libraries(tenfuse_fuzzer PRIVATE tenfuse_readers)
  target_link_options(tenfuse_fuzzer PRIVATE -fsanitize=fuzzer)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(tenfuse_tests ${sources} fuzz/found_test.cc)
target_link_libraries(tenfuse_tests PRIVATE tenfuse_readers GTest::gmock GTest::gtest_main)
target_compile_definitions(tenfuse_tests PRIVATE FOUND_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/found")
target_compile_options(tenfuse_tests PRIVATE -O0)
tenfuse_warnings(tenfuse_tests)
if(TENFUSE_CUDA_ROOT)
  add_subdirectory(emulator)
  add_dependencies(tenfuse_tests cuda_emulator)
  target_compile_definitions(tenfuse_tests PRIVATE CUDA_EMULATOR="$<TARGET_FILE:cuda_emulator>")
endif()
gtest_discover_tests(tenfuse_tests NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)

# Installs the library, and builds the examples against it as a project of their own.
add_test(NAME Package.FindPackageBuildsTheExamples
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed_package.sh ${PROJECT_BINARY_DIR})
