#include "fastelm/solver/penalties/inverses.hpp"

namespace fastelm::solver {
namespace {

constexpr Index kLeastBandOrder = 1400;  // from here on a band is faster than a tridiagonal
constexpr Index kPanel = 32;  // columns reduced between updates of the rest, as in LAPACK
constexpr Index kReflectionsAtOnce = 96;  // enough for matrix products to apply them at full speed
// The columns that one thread takes at a time: to update, to meet the vectors or the
// forms, and to be reflected for a tridiagonal or for a band.
constexpr Index kUpdateColumns = 128, kStripColumns = 512;
constexpr Index kTridiagonalColumns = 256, kBandColumns = 504;
constexpr Index kLanes = 8;  // columns whose recurrences advance together

Matrix padded_transpose(ConstView a) {
  Matrix strip = Matrix::zeros(kLanes, a.rows);
  transpose(a, strip.row_range(0, a.cols));
  return strip;
}

// y' T^-1 z = sum_j (U^-T y)_j (U^-T z)_j / D_j, for kLanes pairs of vectors, each held as a row.
template <bool kSame>
void strip_forms(ConstView y, ConstView z, const double* multipliers, const double* inverse_pivots,
                 double* out) {
  double p[kLanes] = {}, q[kLanes] = {}, sum[kLanes] = {};
  for (Index j = 0; j < y.cols; ++j) {
    const double multiplier = multipliers[j], inverse_pivot = inverse_pivots[j];
    const double *from_y = y.column(j), *from_z = z.column(j);
#pragma GCC unroll 1  // unrolling would keep the compiler from vectorising this loop
    for (Index i = 0; i < kLanes; ++i) {
      p[i] = from_y[i] - multiplier * p[i];
      if constexpr (!kSame) q[i] = from_z[i] - multiplier * q[i];
      sum[i] += p[i] * inverse_pivot * (kSame ? p[i] : q[i]);
    }
  }
  std::copy_n(sum, kLanes, out);
}

}  // namespace

Tridiagonal tridiagonalise(Team& team, View a) {
  const Index n = a.rows;
  Tridiagonal result{std::vector<double>(n), std::vector<double>(n), {}};
  std::vector<double> tau(n);
  mirror_upper(a);
  Matrix vw(n, 2 * kPanel), wv(n, 2 * kPanel);
  for (Index j = 0; j < n; j += kPanel) {
    team.checkpoint();
    const Index width = std::min(kPanel, n - j), rest = n - j - width;
    blas::latrd(a.block(j, j, n - j, n - j), &result.off_diagonal[j], &tau[j],
                wv.block(0, 0, n - j, width));
    for (Index i = j; i < j + width; ++i) result.diagonal[i] = a(i, i);
    if (rest == 0) break;
    // A22 -= V W' + W V' = [V W] [W V]', on and below the diagonal.
    const ConstView v = a.block(j + width, j, rest, width);
    copy(v, vw.block(width, 0, rest, width));
    copy(v, wv.block(width, width, rest, width));
    copy(wv.block(width, 0, rest, width), vw.block(width, width, rest, width));
    team.for_blocks(rest, kUpdateColumns, [&](Index first, Index count) {
      const Index corner = j + width + first;
      blas::gemm(-1, vw.row_range(width + first, rest - first), Op::N,
                 wv.row_range(width + first, count), Op::T, 1,
                 a.block(corner, corner, rest - first, count));
    });
  }
  result.reflections.resize(ceil_div(n - 1, kReflectionsAtOnce));
  team.parallel_for(std::ssize(result.reflections), [&](Index k) {
    const Index j = k * kReflectionsAtOnce, width = std::min(kReflectionsAtOnce, n - 1 - j);
    const View v = a.block(j + 1, j, n - 1 - j, width);
    for (Index i = 0; i < width; ++i) std::fill_n(v.column(i), i, 0.0);
    result.reflections[k] = {j + 1, v, Matrix::zeros(width, width)};
    blas::larft(v, &tau[j], result.reflections[k].t);
  });
  return result;
}

void Inverses::factor(std::span<const double> diagonal, std::span<const double> off_diagonal,
                      std::span<const double> penalties, double floor) {
  const Index n = std::ssize(diagonal);
  multipliers_ = Matrix::zeros(n, std::ssize(penalties));
  inverse_pivots_ = Matrix::zeros(n, std::ssize(penalties));
  const auto positive_definite = [&](Index k, double shift) {
    for (Index j = 0; j < n; ++j) {
      const double coupling = j > 0 && !off_diagonal.empty() ? off_diagonal[j - 1] : 0;
      multipliers_(j, k) = j > 0 ? coupling * inverse_pivots_(j - 1, k) : 0;
      const double pivot = diagonal[j] + shift - multipliers_(j, k) * coupling;
      if (!(pivot > 0)) return false;
      inverse_pivots_(j, k) = 1 / pivot;
    }
    return true;
  };
  for (Index k = 0; k < std::ssize(penalties); ++k) {
    usable_.push_back(positive_definite(k, penalties[k] - floor) &&
                      positive_definite(k, penalties[k]));
  }
}

Inverses Inverses::of_triangle(Matrix r) {
  const std::vector<double> ones(r.rows, 1), no_penalty{0};
  Inverses result(Basis::kTriangle, std::move(r));
  result.factor(ones, {}, no_penalty, 0);
  return result;
}

Inverses Inverses::of_gram(Team& team, Matrix s, std::span<const double> penalties, double floor) {
  if (penalties.size() > 1 && s.rows >= kLeastBandOrder) {
    Inverses result(Basis::kReflections, std::move(s));
    Band band = reduce_to_band(team, result.basis_);
    result.band_factors_.resize(penalties.size());
    team.parallel_for(std::ssize(penalties), [&](Index k) {
      if (floor > 0 && !BandFactor::of(band, penalties[k] - floor)) return;
      result.band_factors_[k] = BandFactor::of(band, penalties[k]);
    });
    for (const auto& factor : result.band_factors_) result.usable_.push_back(factor.has_value());
    result.reflections_ = std::move(band.reflections);
    return result;
  }
  if (penalties.size() > 1) {
    Inverses result(Basis::kReflections, std::move(s));
    Tridiagonal t = tridiagonalise(team, result.basis_);
    result.reflections_ = std::move(t.reflections);
    result.factor(t.diagonal, t.off_diagonal, penalties, floor);
    return result;
  }
  const auto positive_definite = [&](View a, double shift) {
    add_to_diagonal(a, shift);
    return cholesky(team, a) == a.rows;
  };
  const double penalty = penalties[0];
  const bool usable = (penalty > floor || positive_definite(copy_of(team, s), penalty - floor)) &&
                      positive_definite(s, penalty);
  Inverses result = of_triangle(std::move(s));
  result.usable_[0] = usable;
  return result;
}

Inverses Inverses::of_spectrum(ConstView vt, std::span<const double> singular_values,
                               std::span<const double> penalties) {
  std::vector<double> squares;
  for (double value : singular_values) squares.push_back(value * value);
  Inverses result(Basis::kVectors, copy_of(vt));
  result.factor(squares, {}, penalties, 0);
  return result;
}

Matrix Inverses::reduce(Team& team, Matrix z) const {
  if (kind_ == Basis::kVectors) return product(team, basis_, Op::N, z);
  if (kind_ == Basis::kTriangle) {
    // R' is lower triangular, so zeros at the top of Z stay zero. Passing over them saves two
    // thirds of the work on the identity, which the dual route reduces.
    team.for_blocks(z.cols, kStripColumns, [&](Index first, Index count) {
      const View strip = z.columns(first, count);
      Index top = 0;
      while (top < z.rows && max_abs(strip.row_range(top, 1)) == 0) ++top;
      const Index rest = z.rows - top;
      solve_triangular(team, Side::Left, basis_.block(top, top, rest, rest), Op::T,
                       strip.row_range(top, rest));
    });
    return z;
  }
  team.for_blocks(z.cols, band_factors_.empty() ? kTridiagonalColumns : kBandColumns,
                  [&](Index first, Index count) {
                    for (const Reflectors& run : reflections_)
                      reflect(team, run, Op::T, z.columns(first, count));
                  });
  return z;
}

Matrix Inverses::expand(Team& team, Matrix y) const {
  if (kind_ == Basis::kVectors) return product(team, basis_, Op::T, y);
  if (kind_ == Basis::kTriangle) solve_triangular(team, Side::Left, basis_, Op::N, y);
  for (auto run = reflections_.rbegin(); run != reflections_.rend(); ++run) {
    reflect(team, *run, Op::N, y);
  }
  return y;
}

Matrix Inverses::solve(ConstView z, Index first, Index n_penalties) const {
  Matrix result = Matrix::zeros(z.rows, n_penalties * z.cols);
  for (Index k = first; k < first + n_penalties; ++k) {
    if (!usable(k) || z.empty()) continue;
    const View solution = result.columns((k - first) * z.cols, z.cols);
    if (!band_factors_.empty()) {
      copy(z, solution);
      band_factors_[k]->solve(solution);
      continue;
    }
    const double* multipliers = multipliers_.column(k);
    for (Index m = 0; m < z.cols; ++m) {
      double* x = solution.column(m);
      x[0] = z(0, m);
      for (Index j = 1; j < z.rows; ++j) x[j] = z(j, m) - multipliers[j] * x[j - 1];
      for (Index j = 0; j < z.rows; ++j) x[j] *= inverse_pivots_(j, k);
      for (Index j = z.rows - 1; j > 0; --j) x[j - 1] -= multipliers[j] * x[j];
    }
  }
  return result;
}

Matrix Inverses::forms(Team& team, ConstView y, ConstView z) const {
  if (!band_factors_.empty()) return band_forms(team, band_factors_, y, z);
  Matrix result = Matrix::zeros(count(), y.cols);
  const bool same = y.data == z.data;
  if (kind_ == Basis::kTriangle && same) {  // T is the identity
    team.for_blocks(y.cols, kStripColumns, [&](Index first, Index n) {
      for (Index i = first; i < first + n; ++i) result(0, i) = sum_squares(y.columns(i, 1));
    });
    return result;
  }
  team.parallel_for(ceil_div(y.cols, kLanes), [&](Index strip) {
    const Index first = strip * kLanes, width = std::min(kLanes, y.cols - first);
    const Matrix left = padded_transpose(y.columns(first, width));
    const Matrix right = same ? Matrix() : padded_transpose(z.columns(first, width));
    for (Index k = 0; k < count(); ++k) {
      if (!usable(k)) continue;
      double sums[kLanes];
      (same ? strip_forms<true> : strip_forms<false>)(left, same ? left : right,
                                                      multipliers_.column(k),
                                                      inverse_pivots_.column(k), sums);
      for (Index i = 0; i < width; ++i) result(k, first + i) = sums[i];
    }
  });
  return result;
}

}  // namespace fastelm::solver
