# Finds the Android NDK and hands over to its own toolchain file. The presets choose ANDROID_ABI.
if(NOT ANDROID_NDK)
  file(GLOB nnfold_sdk_ndks "$ENV{ANDROID_HOME}/ndk/*")
  list(SORT nnfold_sdk_ndks COMPARE NATURAL ORDER DESCENDING)
  set(nnfold_ndks $ENV{ANDROID_NDK_HOME} $ENV{ANDROID_NDK_ROOT} $ENV{ANDROID_NDK} ${nnfold_sdk_ndks})
  if(nnfold_ndks)
    list(GET nnfold_ndks 0 ANDROID_NDK)
  endif()
endif()
if(NOT EXISTS "${ANDROID_NDK}/build/cmake/android.toolchain.cmake")
  message(FATAL_ERROR "No Android NDK found (ANDROID_NDK is '${ANDROID_NDK}'). Install r26 or later with Android "
    "Studio's SDK Manager or from https://developer.android.com/ndk/downloads, and set ANDROID_NDK_HOME to its folder.\n"
    "The presets aarch64 and armv7 need no NDK, and their programs also start from `adb shell`.")
endif()
file(STRINGS "${ANDROID_NDK}/source.properties" nnfold_revision REGEX "^Pkg.Revision")
string(REGEX MATCH "[0-9]+" nnfold_revision "${nnfold_revision}")
if(nnfold_revision LESS 26)
  message(FATAL_ERROR "${ANDROID_NDK} is NDK r${nnfold_revision}, whose libc++ lacks parts of C++20. Install r26 or later.")
endif()
set(ANDROID_NDK "${ANDROID_NDK}" CACHE PATH "The Android NDK")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ANDROID_NDK)

# From 24 on, 32-bit bionic has all of the 64-bit file offset functions.
if(NOT ANDROID_PLATFORM)
  set(ANDROID_PLATFORM android-24)
endif()
if(NOT ANDROID_STL)
  set(ANDROID_STL c++_static)
endif()
include("${ANDROID_NDK}/build/cmake/android.toolchain.cmake")

# Phones have no libomp.so, which FindOpenMP would name by its path.
set(OpenMP_CXX_FLAGS -fopenmp CACHE STRING "")
set(OpenMP_CXX_LIB_NAMES omp CACHE STRING "")
set(OpenMP_omp_LIBRARY "-fopenmp -static-openmp" CACHE STRING "")

# Some phones have 16 KB pages, which the NDK allows for by default only from r28 on.
add_link_options(-Wl,-z,max-page-size=16384)
