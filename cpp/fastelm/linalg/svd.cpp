#include "fastelm/linalg/svd.hpp"

#include <cmath>

#include "fastelm/runtime/errors.hpp"

namespace fastelm {

Index Svd::rank_above(double cutoff) const {
  return std::count_if(s.begin(), s.end(), [&](double value) { return value > cutoff; });
}

Svd svd(ConstView a) {
  const Index k = std::min(a.rows, a.cols);
  Svd result{Matrix(a.rows, k), std::vector<double>(k), Matrix(k, a.cols)};
  for (auto driver : {blas::SvdDriver::DivideAndConquer, blas::SvdDriver::QrIteration}) {
    if (blas::gesvd(driver, copy_of(a), result.u, result.s, result.vt)) return result;
  }
  throw NoConvergence("the singular value decomposition did not converge with either driver");
}

// A copy of A, U and Vt, and the workspace of divide and conquer.
double svd_bytes(Index rows, Index cols) {
  const double k = double(std::min(rows, cols)), workspace = 4 * k * k + 7 * k;
  if (std::max({workspace, double(rows), double(cols)}) > std::numeric_limits<int>::max()) {
    throw TooLarge(
        "an SVD of this size needs a workspace beyond LAPACK's 32-bit integers; use fewer "
        "rows or neurons (at most 23,169 of one of them)");
  }
  return sizeof(double) * (2 * double(rows) * double(cols) + k * k + workspace);
}

double pseudo_inverse_bytes(Index rows, Index cols) {
  return svd_bytes(rows, cols) + 2 * sizeof(double) * double(rows) * double(cols);
}

double unit_scale(double magnitude) {
  return magnitude > 0 ? std::ldexp(1.0, -std::max(std::ilogb(magnitude), -1022)) : 1;
}

void pseudo_inverse(Team& team, ConstView a, double rcond, View out) {
  const double factor = unit_scale(max_abs(a));
  Matrix scaled = copy_of(team, a);
  scale(scaled, factor);
  Svd parts = svd(scaled);
  const Index rank = parts.rank_above(rcond * parts.s[0]);
  for (Index j = 0; j < rank; ++j) scale(parts.u.columns(j, 1), 1 / parts.s[j]);
  multiply(team, 1, parts.vt.row_range(0, rank), Op::T, parts.u.columns(0, rank), Op::T, 0, out);
  scale(out, factor);
}

}  // namespace fastelm
