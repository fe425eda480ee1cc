# Builds on its own against an installed nnfold: cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(nnfold_examples LANGUAGES CXX)

if(NOT TARGET nnfold::nnfold)
  find_package(nnfold 0.1 REQUIRED)
endif()

# The examples are compiled as Android apps that link ncnn are.
foreach(example optimize_files optimize_in_memory fold_into_layer fold_weights)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE nnfold::nnfold)
  target_compile_options(${example} PRIVATE -fno-exceptions -fno-rtti -Wall -Wextra -pedantic-errors)
  set_target_properties(${example} PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF UNITY_BUILD OFF)
endforeach()

enable_testing()
add_test(NAME example_model COMMAND nnfold::tool synth ${PROJECT_SOURCE_DIR}/model.param -o model.param)
add_test(NAME optimize_files COMMAND optimize_files model.param folded.param)
add_test(NAME optimize_in_memory COMMAND optimize_in_memory model.param model.bin)
add_test(NAME fold_into_layer COMMAND fold_into_layer model.param)
add_test(NAME fold_weights COMMAND fold_weights)
set_tests_properties(example_model PROPERTIES FIXTURES_SETUP model)
set_tests_properties(optimize_files optimize_in_memory fold_into_layer PROPERTIES FIXTURES_REQUIRED model)
