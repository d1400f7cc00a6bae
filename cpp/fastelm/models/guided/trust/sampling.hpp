// Systematic samples, in which each item is drawn as nearly as can be in proportion to its chance.
#pragma once

#include <numeric>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::guided {

inline double sum(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// Cuts the line of all the chances into `count` equal parts, and returns the item that lies at
// `offset`, from 0 to 1, in each.
inline std::vector<Index> even_draws(std::span<const double> chances, Index count, double offset) {
  const double step = sum(chances) / double(count);
  std::vector<Index> draws;
  double passed = 0;
  for (Index k = 0, i = 0; k < count; ++k) {
    while (i + 1 < std::ssize(chances) && passed + chances[i] <= (double(k) + offset) * step) {
      passed += chances[i++];
    }
    draws.push_back(i);
  }
  return draws;
}

struct Kept {
  Index item;
  double factor;  // on its weight, so that it also stands for those that were not kept
};

// All the items, or if there are more than `most`, those of an even draw.
inline std::vector<Kept> thinned(std::span<const double> chances, Index most, double offset) {
  std::vector<Kept> kept;
  if (std::ssize(chances) <= most) {
    for (Index i = 0; i < std::ssize(chances); ++i) kept.push_back({i, 1});
    return kept;
  }
  const double step = sum(chances) / double(most);
  for (Index i : even_draws(chances, most, offset)) {
    if (kept.empty() || kept.back().item != i) kept.push_back({i, 0});
    kept.back().factor += step / chances[i];
  }
  return kept;
}

}  // namespace fastelm::guided
