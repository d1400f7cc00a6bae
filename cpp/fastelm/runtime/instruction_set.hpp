// Which build of the SIMD kernels runs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fastelm/simd/kernel.hpp"

namespace fastelm {

// Those of "baseline", "avx2" and "avx512" that this CPU can run, lowest first.
const std::vector<std::string>& supported_instruction_sets();

// The highest supported one that is not above the environment variable FASTELM_ISA, read once.
const std::string& instruction_set();

// The chosen one of the objects `baseline`, `avx2` and `avx512` in a namespace of simd/.
#if defined(__x86_64__)
#define FASTELM_CHOSEN(space)                    \
  (instruction_set() == "avx512" ? space::avx512 \
   : instruction_set() == "avx2" ? space::avx2   \
                                 : space::baseline)
#else
#define FASTELM_CHOSEN(space) (space::baseline)
#endif

// Throws std::invalid_argument unless the CPU supports `level`.
const simd::Catalogue& catalogue(std::string_view level = instruction_set());

}  // namespace fastelm
