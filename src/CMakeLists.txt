add_library(nnfold STATIC $<TARGET_OBJECTS:nnfold_kernels>)
add_library(nnfold::nnfold ALIAS nnfold)
nnfold_configure(nnfold)
nnfold_use_headers(nnfold fmt::fmt-header-only nlohmann_json::nlohmann_json)
target_link_libraries(nnfold PRIVATE OpenMP::OpenMP_CXX)
target_include_directories(nnfold PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api>)
target_compile_definitions(nnfold PRIVATE NNFOLD_VERSION="${PROJECT_VERSION}")

# With CMAKE_UNITY_BUILD, each folder is one translation unit.
set_target_properties(nnfold PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(folder base model format shape analysis passes exec verify report api)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(nnfold PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
endforeach()

if(NNFOLD_BUILD_TOOL)
  add_executable(nnfold_tool cli/arguments.cpp cli/console.cpp cli/main.cpp)
  add_executable(nnfold::tool ALIAS nnfold_tool)
  nnfold_configure(nnfold_tool)
  nnfold_use_headers(nnfold_tool fmt::fmt-header-only CLI11::CLI11)
  target_link_libraries(nnfold_tool PRIVATE nnfold)
  # Loading libstdc++ takes longer than optimising a small model.
  target_link_options(nnfold_tool PRIVATE -Wl,--gc-sections "$<$<CXX_COMPILER_ID:GNU>:-static-libstdc++;-static-libgcc>")
  set_target_properties(nnfold_tool PROPERTIES OUTPUT_NAME nnfold RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_custom_command(TARGET nnfold_tool POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink nnfold ${PROJECT_BINARY_DIR}/ncnnoptimize)
endif()
