// The hash behind a row's key. Saved models hold keys, so it is part of the file format.
#pragma once

#include <cstdint>

namespace fastelm::simd {
namespace {

// SplitMix64 (Steele, Lea and Flood, 2014): the output at `position` of the stream from `state`.
inline std::uint64_t mix(std::uint64_t state, std::int64_t position) {
  std::uint64_t z = state + (std::uint64_t(position) + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

// Zeros add nothing to a row's sum of these, so that dense and sparse rows agree.
inline std::uint64_t hash_entry(std::int64_t column, double value) {
  const std::uint64_t bits = __builtin_bit_cast(std::uint64_t, value);
  return mix(bits, column) & -std::uint64_t(bits << 1 != 0);
}

template <class T>
std::uint64_t hash_row(const T* values, std::int64_t count) {
  std::uint64_t sum = 0;
  for (std::int64_t j = 0; j < count; ++j) sum += hash_entry(j, values[j]);
  return sum;
}

}  // namespace
}  // namespace fastelm::simd
