# One GoogleTest binary, which also runs on devices. The tests in python/ drive the command; see scripts/test.
file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(nnfold_tests ${sources})
nnfold_configure(nnfold_tests)
nnfold_use_headers(nnfold_tests fmt::fmt-header-only)
target_link_libraries(nnfold_tests PRIVATE nnfold GTest::gmock_main)
target_compile_options(nnfold_tests PRIVATE -O1)
set_target_properties(nnfold_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD_BATCH_SIZE 0)
add_test(NAME unit COMMAND nnfold_tests)
