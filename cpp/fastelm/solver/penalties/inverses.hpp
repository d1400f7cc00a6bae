// One decomposition that inverts S + p I for every penalty p of a list.
//
// S is symmetric and positive semidefinite, and (S + p_k I)^-1 = B T_k^-1 B', with one basis B and
// a tridiagonal T_k per penalty. After B'Z, each further penalty costs O(n) per column of Z.
//
//   from a triangle, R'R = S + p I     B = R^-1     T = I
//   from Householder reflections       B = Q        T_k = Q'SQ + p_k I
//   from singular values, S = V s^2 V' B = V        T_k = s^2 + p_k I
//
// The second is the first half of an eigendecomposition. Finishing it would double the time, and a
// tridiagonal system is already solved in O(n). For a large S it stops sooner still, at a band
// (band.hpp).
#pragma once

#include "fastelm/solver/penalties/band.hpp"

namespace fastelm::solver {

struct Tridiagonal {
  std::vector<double> diagonal, off_diagonal;
  std::vector<Reflectors> reflections;
};

// Q'AQ = T, with the reflectors left in A, of which it reads the upper triangle. This is LAPACK's
// sytrd, taken a panel at a time so that the team shares the updates and can be interrupted. Cost:
// 4/3 n^3, half of it bound by memory.
Tridiagonal tridiagonalise(Team& team, View a);

// Up to this many penalties, a Cholesky factor for each is quicker than one reduction for all.
inline constexpr Index kMostFactors = 4;

class Inverses {
 public:
  // Destroys S, of which it reads the upper triangle. A penalty is `usable` only if
  // S + (p - floor) I is positive definite. Of several, one that clears a far lower floor is
  // `rough`, and its results keep a digit or two. Those of the others mean nothing.
  static Inverses of_gram(Team& team, Matrix s, std::span<const double> penalties, double floor);
  static Inverses of_triangle(Matrix r);
  static Inverses of_spectrum(ConstView vt, std::span<const double> singular_values,
                              std::span<const double> penalties);

  Index count() const { return std::ssize(usable_); }
  bool usable(Index k) const { return usable_[k]; }
  bool rough(Index k) const { return !usable_[k] && kind_ != Basis::kTriangle && factors_[k]; }

  Matrix reduce(Team& team, Matrix z) const;  // B'Z
  Matrix reduced_identity(Team& team) const;  // B'
  Matrix expand(Team& team, Matrix y) const;  // B Y

  // T_k^-1 Z side by side, for each k or for `n_penalties` of them from `first` on.
  Matrix solve(ConstView z) const { return solve(z, 0, count()); }
  Matrix solve(ConstView z, Index first, Index n_penalties) const;
  // y_i' T_k^-1 z_i for each k and column i: count x columns.
  Matrix forms(Team& team, ConstView y, ConstView z) const;

 private:
  enum class Basis { kTriangle, kReflections, kVectors };

  Inverses(Basis kind, Matrix basis) : kind_(kind), basis_(std::move(basis)) {}

  Basis kind_;
  Matrix basis_;
  std::vector<Reflectors> reflections_;             // views of basis_
  std::vector<std::optional<BandFactor>> factors_;  // of each T_k, unless that is the identity
  std::vector<char> usable_;
};

}  // namespace fastelm::solver
