# nnfold_runner is built only where CMake finds an ncnn SDK: pass -Dncnn_DIR=SDK/lib/cmake/ncnn.
find_package(ncnn CONFIG QUIET)
if(NOT TARGET ncnn)
  message(STATUS "No ncnn SDK (ncnn_DIR), so nnfold_runner is left out")
  return()
endif()

# ncnn's Android SDK would impose these. The runner throws only in its own code, and derives from no class of ncnn.
get_property(imposed TARGET ncnn PROPERTY INTERFACE_COMPILE_OPTIONS)
list(FILTER imposed EXCLUDE REGEX "-fno-(rtti|exceptions)")
set_property(TARGET ncnn PROPERTY INTERFACE_COMPILE_OPTIONS ${imposed})

add_executable(nnfold_runner blob_files.cpp main.cpp runtime.cpp)
nnfold_configure(nnfold_runner)
nnfold_use_headers(nnfold_runner fmt::fmt-header-only nlohmann_json::nlohmann_json CLI11::CLI11)
target_link_libraries(nnfold_runner PRIVATE nnfold ncnn)
# The time that counts is spent in ncnn, and this builds faster.
target_compile_options(nnfold_runner PRIVATE -O1)
set_target_properties(nnfold_runner PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
