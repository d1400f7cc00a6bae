#include "fastelm/solver/penalties/inverses.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/solver/penalties/thresholds.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

constexpr Index kLeastBandOrder = 1400;  // from here on a band is faster than a tridiagonal
constexpr Index kPanel = 32;  // columns reduced between updates of the rest, as in LAPACK
constexpr Index kReflectionsAtOnce = 96;  // enough for matrix products to apply them at full speed
// The columns that one thread takes at a time: to update, to meet the vectors or the
// forms, and to be reflected for a tridiagonal or for a band.
constexpr Index kUpdateColumns = 128, kStripColumns = 512;
constexpr Index kTridiagonalColumns = 256, kBandColumns = 504;

// Whether every eigenvalue of R'R lies above `floor`, by power iteration on sqrt(floor) R^-1. A
// step that lengthens the probes proves that one does not. Once they are short, all do.
bool eigenvalues_exceed(Team& team, ConstView r, double floor) {
  Matrix image = probes(r.rows, threshold::kFloorProbes);
  double norm = probed_norm(image);
  for (int step = 0; step < threshold::kFloorSteps && norm > threshold::kShortProbes; ++step) {
    solve_triangular(team, Side::Left, r, step % 2 ? Op::N : Op::T, image);
    scale(image, std::sqrt(floor));
    const double before = std::exchange(norm, probed_norm(image));
    if (norm >= before) return false;
  }
  return true;
}

Band as_band(Tridiagonal t) {
  const Index n = std::ssize(t.diagonal);
  Band band{Matrix(2, n), std::move(t.reflections)};
  copy({t.diagonal.data(), 1, n, 1}, band.columns.row_range(0, 1));
  copy({t.off_diagonal.data(), 1, n, 1}, band.columns.row_range(1, 1));
  return band;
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

Inverses Inverses::of_triangle(Matrix r) {
  Inverses result(Basis::kTriangle, std::move(r));
  result.usable_ = {true};
  return result;
}

Inverses Inverses::of_gram(Team& team, Matrix s, std::span<const double> penalties, double floor) {
  if (penalties.size() == 1) {
    add_to_diagonal(s, penalties[0]);
    const bool usable =
        cholesky(team, s) == s.rows && (penalties[0] > floor || eigenvalues_exceed(team, s, floor));
    Inverses result = of_triangle(std::move(s));
    result.usable_[0] = usable;
    return result;
  }
  Inverses result(Basis::kReflections, std::move(s));
  const View a = result.basis_;
  const bool large = a.rows >= kLeastBandOrder;
  Band band = large ? reduce_to_band(team, a) : as_band(tridiagonalise(team, a));
  result.reflections_ = std::move(band.reflections);
  result.factors_.resize(penalties.size());
  result.usable_.resize(penalties.size());
  team.for_blocks(result.count(), large ? 1 : result.count(), [&](Index first, Index count) {
    for (Index k = first; k < first + count; ++k) {
      const auto exceeds = [&](double least) {
        return penalties[k] > least || BandFactor::of(band.columns, penalties[k] - least);
      };
      const bool resolved = exceeds(floor);
      if (!resolved && !exceeds(threshold::kRoughShare * floor)) continue;
      result.factors_[k] = BandFactor::of(band.columns, penalties[k]);
      result.usable_[k] = resolved && result.factors_[k];
    }
  });
  return result;
}

Inverses Inverses::of_spectrum(ConstView vt, std::span<const double> singular_values,
                               std::span<const double> penalties) {
  Matrix squares(1, vt.rows);
  for (Index j = 0; j < vt.rows; ++j) squares(0, j) = singular_values[j] * singular_values[j];
  Inverses result(Basis::kVectors, copy_of(vt));
  for (double penalty : penalties) {
    result.factors_.push_back(BandFactor::of(squares, penalty));
    result.usable_.push_back(result.factors_.back().has_value());
  }
  return result;
}

Matrix Inverses::reduce(Team& team, Matrix z) const {
  if (kind_ == Basis::kVectors) return product(team, basis_, Op::N, z);
  if (kind_ == Basis::kTriangle) {
    solve_triangular(team, Side::Left, basis_, Op::T, z);
    return z;
  }
  team.for_blocks(z.cols, z.rows < kLeastBandOrder ? kTridiagonalColumns : kBandColumns,
                  [&](Index first, Index count) {
                    for (const Reflectors& run : reflections_)
                      reflect(team, run, Op::T, z.columns(first, count));
                  });
  return z;
}

Matrix Inverses::reduced_identity(Team& team) const {
  if (kind_ == Basis::kVectors) return copy_of(team, basis_);
  const Index n = basis_.rows;
  Matrix z = zeros(team, n, n);
  add_to_diagonal(z, 1);
  if (kind_ == Basis::kTriangle) {  // R' is lower triangular, so the zeros at the top stay
    team.for_blocks(n, kTridiagonalColumns, [&](Index j, Index count) {
      solve_triangular(team, Side::Left, basis_.block(j, j, n - j, n - j), Op::T,
                       z.block(j, j, n - j, count));
    });
    return z;
  }
  // Q' is built from its last run backwards, each of which then meets only a trailing block.
  for (auto run = reflections_.rbegin(); run != reflections_.rend(); ++run) {
    const Index k = run->v.cols, rest = run->v.rows - k;
    const View trailing = z.block(run->first, run->first, k + rest, k + rest);
    Matrix w = copy_of(run->v);  // the first k rows and columns are still the identity's
    multiply(team, 1, trailing.block(k, k, rest, rest), Op::N, run->v.row_range(k, rest), Op::N, 0,
             w.row_range(k, rest));
    multiply(team, -1, product(team, w, Op::N, run->t, Op::T), Op::N, run->v, Op::T, 1, trailing);
  }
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
    if (!usable(k) && !rough(k)) continue;
    const View solution = result.columns((k - first) * z.cols, z.cols);
    copy(z, solution);
    if (kind_ != Basis::kTriangle) factors_[k]->solve(solution);
  }
  return result;
}

Matrix Inverses::forms(Team& team, ConstView y, ConstView z) const {
  if (kind_ != Basis::kTriangle) return BandFactor::forms(team, factors_, y, z);
  Matrix result(1, y.cols);
  team.for_blocks(y.cols, kStripColumns, [&](Index first, Index n) {
    for (Index i = first; i < first + n; ++i) {
      result(0, i) = std::transform_reduce(y.column(i), y.column(i) + y.rows, z.column(i), 0.0);
    }
  });
  return result;
}

}  // namespace fastelm::solver
