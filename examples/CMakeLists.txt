cmake_minimum_required(VERSION 4.4)
project(tenfuse_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(tenfuse REQUIRED)
endif()

foreach(example softmax transformer)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE tenfuse::tenfuse)
endforeach()

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE tenfuse::runtime)
