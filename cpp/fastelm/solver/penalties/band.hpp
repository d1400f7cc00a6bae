// Reducing a large symmetric matrix to a band, and solving with the band under any penalty.
//
// Half the work of a tridiagonal reduction is matrix-vector products, which run at the speed of
// memory once the matrix has outgrown the caches. Stopping at a band takes the same 4/3 n^3 flops,
// all in matrix products. The price is 4 * kBandWidth flops per entry of a vector and penalty.
#pragma once

#include <optional>

#include "fastelm/linalg/qr.hpp"

namespace fastelm::solver {

inline constexpr Index kBandWidth = 32;

// T = Q'SQ, which is block tridiagonal. Each kBandWidth columns of `diagonal` hold a diagonal
// block, and those of `above` the block over it.
struct Band {
  Matrix diagonal, above;
  std::vector<Reflectors> reflections;  // Q, as views of the matrix that was reduced
};

// Reads the upper triangle of S, and leaves the reflectors in it.
Band reduce_to_band(Team& team, View s);

// The Cholesky factor U of T + shift * I, which is block bidiagonal.
class BandFactor {
 public:
  // Nothing unless that matrix is positive definite.
  static std::optional<BandFactor> of(const Band& band, double shift);

  // Z = (T + shift * I)^-1 Z
  void solve(View z) const;

  // One step of Y = Z U^-1, for vectors held as rows: from the block of Z's columns that starts at
  // `first` and the block of Y before it, the same block of Y.
  void forward_step(Index first, ConstView z, ConstView previous, View y) const;

 private:
  // With the diagonal blocks U_j and the blocks C_j above them: U_j^-1 and C_j U_j^-1.
  Matrix inverses_, couplings_;
};

// y_i' (T + shift_k I)^-1 z_i for each factor k and column i. A missing factor gives zeros.
Matrix band_forms(Team& team, std::span<const std::optional<BandFactor>> factors, ConstView y,
                  ConstView z);

}  // namespace fastelm::solver
