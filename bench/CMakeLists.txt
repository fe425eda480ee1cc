add_executable(nnfold_bench baselines.cpp fold_bench.cpp kernel_bench.cpp main.cpp)
nnfold_configure(nnfold_bench)
target_link_libraries(nnfold_bench PRIVATE nnfold benchmark::benchmark)
set_target_properties(nnfold_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The yardsticks are at their best in any build type, and no caller's row length is known to their compiler.
# A short loop that straddles a cache line can run at half speed, which would flatter the kernels.
set_source_files_properties(baselines.cpp PROPERTIES COMPILE_OPTIONS "-O3;-falign-loops=32" SKIP_UNITY_BUILD_INCLUSION ON)
