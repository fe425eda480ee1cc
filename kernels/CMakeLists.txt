add_library(nnfold_kernels OBJECT dispatch.cpp)
nnfold_configure(nnfold_kernels)
nnfold_use_headers(nnfold_kernels xsimd)
set_target_properties(nnfold_kernels PROPERTIES UNITY_BUILD OFF)

# Only these files get ISA flags. They may contract: the fold only multiplies, and xsimd 8 fuses AVX-512
# multiply-adds in no other way. Each gets an xsimd namespace of its own; isa/tables.h says why.
function(nnfold_add_isa name)
  target_sources(nnfold_kernels PRIVATE isa/${name}.cpp)
  set_source_files_properties(isa/${name}.cpp PROPERTIES
    COMPILE_OPTIONS "-ffp-contract=fast;${ARGN}"
    COMPILE_DEFINITIONS xsimd=nnfold_xsimd_${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  nnfold_add_isa(sse2)
  nnfold_add_isa(avx2 -mavx2 -mfma -mf16c)
  # xsimd 8 needs DQ beside F, and xsimd 14 needs CD beside DQ.
  # GCC 12 takes the deliberately undefined operands inside its own AVX-512 intrinsics for mistakes.
  nnfold_add_isa(avx512 -mavx512f -mavx512cd -mavx512dq -mfma -mf16c
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  nnfold_add_isa(neon)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm")
  nnfold_add_isa(neon -mfpu=neon-vfpv4 $<$<CXX_COMPILER_ID:GNU>:-mfp16-format=ieee>)
else()
  message(FATAL_ERROR "nnfold has kernels for x86-64, aarch64 and ARMv7, but not for ${CMAKE_SYSTEM_PROCESSOR}")
endif()
