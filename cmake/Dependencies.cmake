# Each library is taken from the first place that has it: a target of the enclosing project, an installed package, the
# host's headers or sources (in cross builds), and the pinned tag on GitHub. FETCHCONTENT_SOURCE_DIR_<PACKAGE> names a
# checkout to use in place of the last two.
include(FetchContent)

# The host's include folder also holds its libc, so a cross build gets a folder with a link to this library alone.
function(nnfold_borrow_headers target header)
  string(MAKE_C_IDENTIFIER ${target} name)
  find_path(NNFOLD_HOST_${name} ${header} PATHS /usr/local/include /usr/include NO_CMAKE_FIND_ROOT_PATH)
  mark_as_advanced(NNFOLD_HOST_${name})
  if(NOT NNFOLD_HOST_${name})
    return()
  endif()
  cmake_path(GET header PARENT_PATH folder)
  set(links ${PROJECT_BINARY_DIR}/host-headers)
  file(MAKE_DIRECTORY ${links})
  file(CREATE_LINK ${NNFOLD_HOST_${name}}/${folder} ${links}/${folder} SYMBOLIC)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${links})
  target_compile_definitions(${target} INTERFACE ${ARGN})
endfunction()

function(nnfold_can_clone result url)
  set(status 1)
  if(NOT FETCHCONTENT_FULLY_DISCONNECTED)
    execute_process(COMMAND git ls-remote ${url} HEAD RESULT_VARIABLE status TIMEOUT 20 OUTPUT_QUIET ERROR_QUIET)
  endif()
  string(COMPARE EQUAL "${status}" 0 reachable)
  set(${result} ${reachable} PARENT_SCOPE)
endfunction()

# HEADER and DEFINE describe a header-only library. SOURCE is where the host may keep the sources, SETTINGS are for
# building them, and CURE says how to get the library without GitHub. Where it cannot be had, the option that ONLY_FOR
# names is turned off.
function(nnfold_dependency package target repository tag)
  cmake_parse_arguments(PARSE_ARGV 4 arg "" "HEADER;DEFINE;SOURCE;CURE;ONLY_FOR" "SETTINGS")
  string(TOLOWER ${package} lower)
  string(TOUPPER ${package} upper)
  if(NOT TARGET ${target})
    find_package(${package} CONFIG QUIET)
  endif()
  if(NOT TARGET ${target} AND NOT FETCHCONTENT_SOURCE_DIR_${upper} AND CMAKE_CROSSCOMPILING AND arg_HEADER)
    nnfold_borrow_headers(${target} ${arg_HEADER} ${arg_DEFINE})
  endif()
  if(TARGET ${target})
    return()
  endif()

  set(url https://github.com/${repository}.git)
  set(sources ${FETCHCONTENT_BASE_DIR}/${lower}-src)
  if(FETCHCONTENT_SOURCE_DIR_${upper})
    set(sources ${FETCHCONTENT_SOURCE_DIR_${upper}})
  elseif(arg_SOURCE AND EXISTS ${arg_SOURCE}/CMakeLists.txt)
    set(sources ${arg_SOURCE})
  elseif(NOT EXISTS ${sources}/CMakeLists.txt)
    nnfold_can_clone(reachable ${url})
    if(NOT reachable)
      set(problem "${package} is not installed, and git cannot reach ${url}. On Debian or Ubuntu: ${arg_CURE}")
      if(NOT arg_ONLY_FOR)
        message(FATAL_ERROR "${problem}")
      endif()
      message(WARNING "${problem}\nBuilding with ${arg_ONLY_FOR} off.")
      set(${arg_ONLY_FOR} OFF PARENT_SCOPE)
      return()
    endif()
    FetchContent_Declare(${package} GIT_REPOSITORY ${url} GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR not-added-here)
    FetchContent_MakeAvailable(${package})
    FetchContent_GetProperties(${package} SOURCE_DIR sources)
  endif()
  # Only the test and benchmark frameworks have anything to compile. None of it is timed, nor ours to mend.
  string(APPEND CMAKE_CXX_FLAGS_RELEASE " -O1 -w -Wno-psabi")
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  foreach(setting CMAKE_UNITY_BUILD=OFF ${arg_SETTINGS})
    string(REPLACE "=" ";" setting ${setting})
    set(${setting})
  endforeach()
  add_subdirectory(${sources} ${FETCHCONTENT_BASE_DIR}/${lower}-build EXCLUDE_FROM_ALL)
endfunction()

find_package(OpenMP REQUIRED COMPONENTS CXX)
nnfold_dependency(xsimd xsimd xtensor-stack/xsimd 14.2.0 HEADER xsimd/xsimd.hpp CURE "apt install libxsimd-dev")
nnfold_dependency(fmt fmt::fmt-header-only fmtlib/fmt 9.1.0
  HEADER fmt/format.h DEFINE FMT_HEADER_ONLY=1 CURE "apt install libfmt-dev")
nnfold_dependency(nlohmann_json nlohmann_json::nlohmann_json nlohmann/json v3.11.2
  HEADER nlohmann/json.hpp CURE "apt install nlohmann-json3-dev")
if(NNFOLD_BUILD_TOOL)
  nnfold_dependency(CLI11 CLI11::CLI11 CLIUtils/CLI11 v2.1.2 HEADER CLI/CLI.hpp CURE "apt install libcli11-dev")
endif()
if(NNFOLD_BUILD_TESTS)
  nnfold_dependency(GTest GTest::gmock_main google/googletest release-1.12.1
    SOURCE /usr/src/googletest ONLY_FOR NNFOLD_BUILD_TESTS SETTINGS INSTALL_GTEST=OFF CURE "apt install libgmock-dev")
endif()
if(NNFOLD_BUILD_BENCHMARKS)
  # Debian's copy has no version without GIT_VERSION. The features cannot be probed in a cross build.
  nnfold_dependency(benchmark benchmark::benchmark google/benchmark v1.7.1
    SOURCE ${PROJECT_SOURCE_DIR}/build/benchmark-source ONLY_FOR NNFOLD_BUILD_BENCHMARKS
    SETTINGS BENCHMARK_ENABLE_TESTING=OFF BENCHMARK_ENABLE_INSTALL=OFF BENCHMARK_ENABLE_WERROR=OFF GIT_VERSION=0.0.0
      HAVE_STD_REGEX=1 HAVE_POSIX_REGEX=1 HAVE_STEADY_CLOCK=1
    CURE "apt install libbenchmark-dev, or for a cross build run toolchains/get-benchmark-source")
endif()
