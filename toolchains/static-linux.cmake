# What the Linux toolchain files share. Each sets the processor and nnfold_triple, and then includes this.
set(CMAKE_SYSTEM_NAME Linux)

if(NOT CMAKE_CXX_COMPILER)
  find_program(CMAKE_CXX_COMPILER ${nnfold_triple}-g++)
endif()
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "${nnfold_triple}-g++ is not on PATH. On Debian or Ubuntu: apt install g++-${nnfold_triple}\n"
    "Or name GCC 12 or later for this target with -DCMAKE_CXX_COMPILER=PATH.")
endif()
if(NOT CMAKE_C_COMPILER)
  string(REGEX REPLACE "g\\+\\+([^/]*)$" "gcc\\1" CMAKE_C_COMPILER "${CMAKE_CXX_COMPILER}")
endif()

# A static program needs nothing of the device but its kernel, so it also starts from `adb shell`.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static -Wl,-z,max-page-size=65536")

# The host's libraries and packages are for another CPU.
list(APPEND CMAKE_FIND_ROOT_PATH /usr/${nnfold_triple})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# FindOpenMP would name libgomp.so, which a static link refuses.
set(OpenMP_CXX_FLAGS -fopenmp CACHE STRING "")
set(OpenMP_CXX_LIB_NAMES "gomp;pthread" CACHE STRING "")
set(OpenMP_gomp_LIBRARY gomp CACHE STRING "")
set(OpenMP_pthread_LIBRARY pthread CACHE STRING "")

# Lets ctest run the tests.
find_program(CMAKE_CROSSCOMPILING_EMULATOR NAMES ${nnfold_qemu} ${nnfold_qemu}-static)
