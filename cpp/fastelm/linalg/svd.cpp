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

void require_svd_order(Index order) {
  if (double(order) * (4 * double(order) + 7) <= std::numeric_limits<int>::max()) return;
  throw TooLarge(
      "an SVD of this size needs a workspace beyond LAPACK's 32-bit integers; use fewer rows or "
      "neurons (at most 23,169 of one of them)");
}

double unit_scale(double magnitude) {
  return magnitude > 0 ? std::ldexp(1.0, -std::max(std::ilogb(magnitude), -1022)) : 1;
}

}  // namespace fastelm
