cmake_minimum_required(VERSION 3.22)
project(nnfold VERSION 0.1.0 DESCRIPTION "Folds and verifies ncnn models" LANGUAGES CXX)

option(NNFOLD_BUILD_TOOL "Build the nnfold command" ON)
option(NNFOLD_BUILD_TESTS "Build the tests and examples" OFF)
option(NNFOLD_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(NNFOLD_BUILD_FUZZERS "Build the libFuzzer targets (clang only)" OFF)
option(NNFOLD_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(kernels)
add_subdirectory(src)
if(NNFOLD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
