#include "fastelm/runtime/instruction_set.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <stdexcept>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace fastelm {
namespace {

constexpr std::array<std::string_view, 3> kLevels = {"baseline", "avx2", "avx512"};

#if defined(__x86_64__)
constexpr std::array kCatalogues = {&simd::baseline, &simd::avx2, &simd::avx512};

// Asks the CPU itself, since clang-cl does not link what __builtin_cpu_supports needs.
int count_supported_levels() {
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA))
    return 1;
  unsigned saved;  // The registers that the operating system preserves.
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  constexpr unsigned kYmm = 0x06, kZmm = 0xe0;
  if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return 1;
  if (!has(saved, kYmm) || !has(ebx, bit_AVX2)) return 1;
  return has(saved, kZmm) && has(ebx, bit_AVX512F | bit_AVX512DQ) ? 3 : 2;
}
#else
constexpr std::array kCatalogues = {&simd::baseline};

int count_supported_levels() { return 1; }
#endif

std::string choose_level() {
  const auto& supported = supported_instruction_sets();
  const char* setting = std::getenv("FASTELM_ISA");
  if (!setting || !*setting) return supported.back();
  std::string wanted = setting;
  for (char& c : wanted) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const std::size_t level = std::ranges::find(kLevels, wanted) - kLevels.begin();
  if (level == kLevels.size()) {
    throw std::invalid_argument("FASTELM_ISA is '" + std::string(setting) +
                                "': set it to baseline, avx2 or avx512, or unset it");
  }
  return supported[std::min(level, supported.size() - 1)];
}

}  // namespace

const std::vector<std::string>& supported_instruction_sets() {
  static const std::vector<std::string> names(kLevels.begin(),
                                              kLevels.begin() + count_supported_levels());
  return names;
}

const std::string& instruction_set() {
  static const std::string chosen = choose_level();
  return chosen;
}

const simd::Catalogue& catalogue(std::string_view level) {
  const auto& supported = supported_instruction_sets();
  const auto found = std::ranges::find(supported, level);
  if (found == supported.end()) {
    throw std::invalid_argument("this CPU cannot run the instruction set " + std::string(level));
  }
  return *kCatalogues[found - supported.begin()];
}

}  // namespace fastelm
