find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(tenfuse_tests ${sources})
target_include_directories(tenfuse_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenfuse_tests PRIVATE tenfuse fmt::fmt GTest::gmock GTest::gtest_main)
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
