#include "kernels/dispatch.h"

#include <array>

#include "kernels/isa/tables.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__arm__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace nnfold::kernels {

#if defined(__x86_64__)

namespace {

bool has_f16c() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
}

// The compiler's detection also asks whether the OS saves the wide registers; that of xsimd 8 does not.
std::size_t supported_count() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !has_f16c()) return 1;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                      __builtin_cpu_supports("avx512dq");
  return avx512 ? 3 : 2;
}

}  // namespace

std::span<const Kernels* const> supported() {
  static constexpr std::array kTables{&kSse2, &kAvx2, &kAvx512};
  static const std::size_t count = supported_count();
  return {kTables.data(), count};
}

#else

std::span<const Kernels* const> supported() {
  static constexpr std::array kTables{&kNeon};
#if defined(__arm__)
  constexpr unsigned long kNeeded = HWCAP_NEON | HWCAP_VFPv4;
  if ((getauxval(AT_HWCAP) & kNeeded) != kNeeded) return {};
#endif
  return kTables;
}

#endif

}  // namespace nnfold::kernels
