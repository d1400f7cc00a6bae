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

// Throws std::invalid_argument unless the CPU supports `level`.
const simd::Catalogue& catalogue(std::string_view level = instruction_set());

}  // namespace fastelm
