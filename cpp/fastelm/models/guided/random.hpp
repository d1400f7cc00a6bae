// Random numbers that are the same with every standard library and any number of threads.
#pragma once

#include <cmath>
#include <numbers>

#include "fastelm/linalg/matrix.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm::guided {

// The streams of a fit's stages.
enum Stream {
  kRows,
  kSplits,
  kHinges,
  kBoxes,
  kSketches,
  kWarps,
  kCentres,
  kMeans,
  kResponse,
  kImportances,
  kErrors,
  kBackground
};

class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}

  // An independent stream for each number. Every parallel task takes its own.
  Random stream(Index number) const { return Random(simd::mix(~seed_, number)); }

  std::uint64_t bits() { return simd::mix(seed_, position_++); }
  bool coin() { return bits() & 1; }
  double uniform() { return double(bits() >> 11) * 0x1p-53; }
  Index below(Index limit) { return Index(uniform() * double(limit)); }

  float normal() {
    const float radius = std::sqrt(-2 * std::log(float(1 - uniform())));
    return radius * std::cos(2 * std::numbers::pi_v<float> * float(uniform()));
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (Index i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[below(i + 1)]);
  }

  // An index, with chances whose running totals are given.
  Index choose(std::span<const double> totals) {
    const auto last = totals.end() - 1;
    return std::upper_bound(totals.begin(), last, uniform() * *last) - totals.begin();
  }

 private:
  std::uint64_t seed_;
  Index position_ = 0;
};

}  // namespace fastelm::guided
