#include "fastelm/solver/penalties/band.hpp"

namespace fastelm::solver {
namespace {

constexpr Index kJoinedPanels = 4;  // wider runs of reflectors are faster to apply
constexpr Index kStripVectors = 96;

// S = Q'SQ in the upper triangle, for Q = I - V T V'. With X = S V T and W = X - V (T'V'X) / 2,
// that is S - V W' - W V'.
void reflect_both_sides(Team& team, const Reflectors& q, View s) {
  const Index n = s.rows, k = q.v.cols;
  Matrix w = symmetric_product(team, s, q.v);
  blas::trmm(Side::Right, q.t, Op::N, w);
  Matrix inner = product(team, q.v, Op::T, w);
  blas::trmm(Side::Left, q.t, Op::T, inner);
  blas::gemm(-0.5, q.v, Op::N, inner, Op::N, 1, w);

  Matrix vwv(n, 3 * k);  // [V W] and [W V] overlap
  copy(q.v, vwv.columns(0, k));
  copy(w, vwv.columns(k, k));
  copy(q.v, vwv.columns(2 * k, k));
  constexpr Index kColumns = 192;
  const Index n_strips = ceil_div(n, kColumns);
  team.parallel_for(n_strips, [&](Index strip) {  // the longest first
    const Index j = (n_strips - 1 - strip) * kColumns, count = std::min(kColumns, n - j);
    blas::gemm(-1, vwv.block(0, 0, j + count, 2 * k), Op::N, vwv.block(j, k, count, 2 * k), Op::T,
               1, s.block(0, j, j + count, count));
  });
}

}  // namespace

Band reduce_to_band(Team& team, View s) {
  const Index n = s.rows;
  Band band{Matrix::zeros(kBandWidth, n), Matrix::zeros(kBandWidth, n), {}};
  for (Index j = 0; j < n; j += kBandWidth) {
    const Index width = std::min(kBandWidth, n - j), next = j + width, rest = n - next;
    copy(s.block(j, j, width, width), band.diagonal.block(0, j, width, width));
    if (rest <= kBandWidth) {  // what remains lies within the band
      copy(s.block(j, next, width, rest), band.above.block(0, next, width, rest));
      continue;
    }
    // The panel's reflectors take its place below the diagonal, under zeros.
    const View panel = s.block(next, j, rest, width);
    transpose(s.block(j, next, width, rest), panel);
    fill(s.block(0, j, next, width), 0);
    Matrix r = Matrix::zeros(width, width);
    Reflectors q = factor_panel(team, panel, r);
    q.first = next;
    transpose(r, band.above.columns(next, width));
    reflect_both_sides(team, q, s.block(next, next, rest, rest));
    if (j / kBandWidth % kJoinedPanels == 0) {
      band.reflections.push_back(std::move(q));
    } else {
      join(team, band.reflections.back(), q);
    }
  }
  return band;
}

std::optional<BandFactor> BandFactor::of(const Band& band, double shift) {
  const Index n = band.diagonal.cols;
  BandFactor factor;
  factor.inverses_ = copy_of(band.diagonal);
  factor.couplings_ = copy_of(band.above);
  Matrix previous(kBandWidth, kBandWidth);  // U_(j-1)
  for (Index j = 0; j < n; j += kBandWidth) {
    const Index width = std::min(kBandWidth, n - j);
    const View u = factor.inverses_.block(0, j, width, width),
               c = factor.couplings_.columns(j, width);
    add_to_diagonal(u, shift);
    if (j > 0) {
      blas::trsm(Side::Left, previous, Op::T, c);
      blas::syrk(-1, c, Op::T, 1, u);
    }
    if (blas::potrf(u) < width) return {};
    clear_lower(u);
    copy(u, previous.leading(width));
    blas::trsm(Side::Right, u, Op::N, c);
    blas::trtri(u);
  }
  return factor;
}

void BandFactor::forward_step(Index first, ConstView z, ConstView previous, View y) const {
  blas::gemm(1, z, Op::N, inverses_.block(0, first, z.cols, z.cols), Op::N, 0, y);
  if (first > 0) blas::gemm(-1, previous, Op::N, couplings_.columns(first, z.cols), Op::N, 1, y);
}

void BandFactor::solve(View z) const {
  const Index n = z.rows;
  const Matrix rows = transposed(z);
  Matrix y(z.cols, n);
  for (Index j = 0; j < n; j += kBandWidth) {
    const Index width = std::min(kBandWidth, n - j);
    forward_step(j, rows.columns(j, width), j > 0 ? y.columns(j - kBandWidth, kBandWidth) : View(),
                 y.columns(j, width));
  }
  // Going back, block j of Y becomes U_j times that of the solution.
  for (Index j = (n - 1) / kBandWidth * kBandWidth; j >= 0; j -= kBandWidth) {
    const Index width = std::min(kBandWidth, n - j);
    const ConstView own = y.columns(j, width);
    blas::gemm(1, inverses_.block(0, j, width, width), Op::N, own, Op::T, 0, z.row_range(j, width));
    if (j == 0) break;
    blas::gemm(-1, own, Op::N, couplings_.columns(j, width), Op::T, 1,
               y.columns(j - kBandWidth, kBandWidth));
  }
}

Matrix band_forms(Team& team, std::span<const std::optional<BandFactor>> factors, ConstView y,
                  ConstView z) {
  const Index n_factors = std::ssize(factors), n_sides = y.data == z.data ? 1 : 2;
  Matrix result(n_factors, y.cols);
  team.for_blocks(y.cols, kStripVectors, [&](Index first, Index count) {
    // The vectors are rows, those of z below those of y unless they are the same.
    const Index height = n_sides * count, of_z = height - count;
    Matrix block(height, kBandWidth), next(height, kBandWidth),
        sums = Matrix::zeros(count, n_factors);
    std::vector<Matrix> latest;
    for (Index k = 0; k < n_factors; ++k) latest.emplace_back(height, kBandWidth);
    for (Index j = 0; j < y.rows; j += kBandWidth) {
      const Index width = std::min(kBandWidth, y.rows - j);
      transpose(y.block(j, first, width, count), block.block(0, 0, count, width));
      if (of_z > 0) transpose(z.block(j, first, width, count), block.block(of_z, 0, count, width));
      for (Index k = 0; k < n_factors; ++k) {
        if (!factors[k]) continue;
        factors[k]->forward_step(j, block.columns(0, width), latest[k], next.columns(0, width));
        double* sum = sums.column(k);
        for (Index c = 0; c < width; ++c) {
          const double* values = next.column(c);
          for (Index i = 0; i < count; ++i) sum[i] += values[i] * values[of_z + i];
        }
        std::swap(latest[k], next);
      }
    }
    transpose(sums, result.columns(first, count));
  });
  return result;
}

}  // namespace fastelm::solver
