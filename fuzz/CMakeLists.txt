# libFuzzer targets; .ci/sanitize shows how to build and run them.
# Tracing each comparison would slow the numeric loops many times over; words.dict stands in for it.
target_compile_options(nnfold PRIVATE -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth)
# Only these two are worth optimising: for the rest, that takes longer than it saves.
if(NOT CMAKE_BUILD_TYPE MATCHES "^Rel")
  target_compile_options(nnfold PRIVATE -O1)
  target_compile_options(nnfold_kernels PRIVATE -O1)
endif()

foreach(name param bin npy optimize)
  add_executable(fuzz_${name} ${name}.cpp)
  nnfold_configure(fuzz_${name})
  nnfold_use_headers(fuzz_${name} fmt::fmt-header-only)
  target_link_libraries(fuzz_${name} PRIVATE nnfold)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD OFF)
  # Debian's libFuzzer is built against libstdc++, even where nnfold is built against libc++.
  target_link_libraries(fuzz_${name} PRIVATE -l:libstdc++.so.6)
endforeach()
