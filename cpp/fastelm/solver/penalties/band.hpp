// Reducing a symmetric matrix to a band, and solving with a band under any penalty.
//
// Half the work of a tridiagonal reduction is matrix-vector products, which run at the speed of
// memory once the matrix has outgrown the caches. Stopping at a band takes the same 4/3 n^3 flops,
// all in matrix products. The price is 2 * kBandWidth flops per entry of a vector and penalty.
#pragma once

#include <optional>

#include "fastelm/linalg/qr.hpp"

namespace fastelm::solver {

inline constexpr Index kBandWidth = 32;

// T = Q'SQ.
struct Band {
  Matrix columns;  // each column of T from its diagonal down, as far as the band reaches
  std::vector<Reflectors> reflections;  // Q, as views of the matrix that was reduced
};

// Reads the upper triangle of S, and leaves the reflectors in it.
Band reduce_to_band(Team& team, View s);

// T + shift * I = L D L', for the `columns` of a band no wider than kBandWidth.
class BandFactor {
 public:
  // Nothing unless that matrix is positive definite.
  static std::optional<BandFactor> of(ConstView columns, double shift);

  // Z = (T + shift * I)^-1 Z
  void solve(View z) const;

  // y_i' (T + shift_k I)^-1 z_i for each factor k and column i. A missing factor gives zeros.
  static Matrix forms(Team& team, std::span<const std::optional<BandFactor>> factors, ConstView y,
                      ConstView z);

 private:
  Matrix columns_;  // as simd/band_kernels.hpp describes
};

}  // namespace fastelm::solver
