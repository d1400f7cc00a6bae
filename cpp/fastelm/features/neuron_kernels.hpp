// The build of simd/neurons.cpp that suits this CPU.
#pragma once

#include "fastelm/runtime/instruction_set.hpp"
#include "fastelm/simd/neurons.hpp"

namespace fastelm {

inline const simd::neurons::Kernels& neuron_kernels() {
#if defined(__x86_64__)
  static const simd::neurons::Kernels& chosen =
      instruction_set() == "avx512" ? simd::neurons::avx512
      : instruction_set() == "avx2" ? simd::neurons::avx2
                                    : simd::neurons::baseline;
  return chosen;
#else
  return simd::neurons::baseline;
#endif
}

}  // namespace fastelm
