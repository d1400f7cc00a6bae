#include "fastelm/solver/penalties/band.hpp"

#include "fastelm/linalg/tiles.hpp"
#include "fastelm/runtime/instruction_set.hpp"
#include "fastelm/simd/band_kernels.hpp"

namespace fastelm::solver {
namespace {

constexpr Index kJoinedPanels = 4;  // wider runs of reflectors are faster to apply
// One thread takes this many columns of S. It meets them in small blocks, which stay in the cache
// from one use to the next, and which leave little waste along the diagonal.
constexpr Index kTaskColumns = 384, kBlock = 48;
static_assert(kTaskColumns % kBlock == 0 && kBandWidth == simd::band::kMostWidth);

const simd::band::Kernels& kernels() {
  static const simd::band::Kernels& chosen = FASTELM_CHOSEN(simd::band);
  return chosen;
}

simd::band::Factor as_factor(ConstView columns) {
  return {columns.data, columns.cols, columns.rows - 1};
}

// S V for a panel V, from one pass over the upper triangle of S.
Matrix times_panel(Team& team, ConstView s, ConstView v) {
  const Index n = s.rows;
  Matrix vt = Matrix::zeros(kBandWidth, n);
  transpose(v, vt.row_range(0, v.cols));
  std::vector<Matrix> shares(ceil_div(n, kTaskColumns));  // of V'S, the longest first
  team.parallel_for(std::ssize(shares), [&](Index task) {
    const Index first = (std::ssize(shares) - 1 - task) * kTaskColumns;
    const View w = shares[task] = Matrix::zeros(kBandWidth, std::min(first + kTaskColumns, n));
    const auto add_product = kernels().add_product;
    for (Index j = first; j < w.cols; j += kBlock) {
      const Index m = std::min(kBlock, n - j);
      Matrix diagonal = copy_of(s.block(j, j, m, m));
      mirror_upper(diagonal);
      add_product({vt.column(j), diagonal.data, w.column(j), m, m, 1, m});
      for (Index i = 0; i < j; i += kBlock) {
        add_product({vt.column(i), &s(i, j), w.column(j), kBlock, m, 1, s.stride});
        add_product({vt.column(j), &s(i, j), w.column(i), m, kBlock, s.stride, 1});
      }
    }
  });
  for (std::size_t k = 1; k < shares.size(); ++k) {
    add_scaled(1, shares[k], shares[0].columns(0, shares[k].cols));
  }
  return transposed(shares[0].row_range(0, v.cols));
}

// S -= A B' in the upper triangle, and in a little of the lower.
void subtract_product(Team& team, ConstView a, ConstView b, View s) {
  const auto tiles = upper_tiles(s.rows, kTaskColumns);
  team.parallel_for(std::ssize(tiles), [&](Index tile) {
    const auto [i, first] = tiles[tile];
    const Index end = std::min(first + kTaskColumns, s.rows);
    const Index step = i == first ? 2 * kBlock : kTaskColumns;
    Team alone(1);
    for (Index j = first; j < end; j += step) {
      const Index cols = std::min(step, end - j), rows = std::min(kTaskColumns, j + cols - i);
      multiply(alone, -1, a.row_range(i, rows), Op::N, b.row_range(j, cols), Op::T, 1,
               s.block(i, j, rows, cols));
    }
  });
}

// S = Q'SQ in the upper triangle, for Q = I - V T V'. With X = S V T and W = X - V (T'V'X) / 2,
// that is S - V W' - W V'.
void reflect_both_sides(Team& team, const Reflectors& q, View s) {
  const Index n = s.rows, k = q.v.cols;
  Matrix w = times_panel(team, s, q.v);
  blas::trmm(Side::Right, q.t, Op::N, w);
  Matrix inner = product(team, q.v, Op::T, w);
  blas::trmm(Side::Left, q.t, Op::T, inner);
  blas::gemm(-0.5, q.v, Op::N, inner, Op::N, 1, w);

  Matrix vwv(n, 3 * k);  // [V W] and [W V] overlap
  copy(q.v, vwv.columns(0, k));
  copy(w, vwv.columns(k, k));
  copy(q.v, vwv.columns(2 * k, k));
  subtract_product(team, vwv.columns(0, 2 * k), vwv.columns(k, 2 * k), s);
}

}  // namespace

Band reduce_to_band(Team& team, View s) {
  const Index n = s.rows;
  Band band{Matrix::zeros(kBandWidth + 1, n), {}};
  for (Index j = 0; j < n; j += kBandWidth) {
    const Index width = std::min(kBandWidth, n - j), next = j + width, rest = n - next;
    for (Index c = j; c < next; ++c) {
      for (Index i = c; i < next; ++i) band.columns(i - c, c) = s(c, i);
    }
    if (rest == 0) break;
    // The panel's reflectors take its place below the diagonal, under zeros.
    const View panel = s.block(next, j, rest, width);
    transpose(s.block(j, next, width, rest), panel);
    fill(s.block(0, j, next, width), 0);
    const Index k = std::min(rest, width);  // the last panel may be wider than it is high
    Matrix r = Matrix::zeros(k, width);
    Reflectors q = factor_panel(team, panel.columns(0, k), r.leading(k));
    copy(panel.block(0, k, k, width - k), r.columns(k, width - k));
    if (k < width) reflect(team, q, Op::T, r.columns(k, width - k));
    for (Index c = 0; c < width; ++c) {
      std::copy_n(r.column(c), std::min(c + 1, k), &band.columns(width - c, j + c));
    }
    q.first = next;
    reflect_both_sides(team, q, s.block(next, next, rest, rest));
    if (j / kBandWidth % kJoinedPanels == 0) {
      band.reflections.push_back(std::move(q));
    } else {
      join(team, band.reflections.back(), q);
    }
  }
  return band;
}

std::optional<BandFactor> BandFactor::of(ConstView columns, double shift) {
  BandFactor factor;
  const View a = factor.columns_ = copy_of(columns);
  for (Index j = 0; j < a.cols; ++j) {
    double* own = a.column(j);
    if (!(own[0] + shift > 0)) return {};
    own[0] = 1 / (own[0] + shift);
    const Index reach = std::min(a.rows, a.cols - j);
    for (Index i = 1; i < reach; ++i) {
      const double multiplier = -own[i] * own[0];
      double* later = a.column(j + i);
      for (Index k = i; k < reach; ++k) later[k - i] += multiplier * own[k];
      own[i] = multiplier;
    }
  }
  return factor;
}

void BandFactor::solve(View z) const {
  Matrix strip = Matrix::zeros(kernels().strip_rows, z.rows);
  for (Index first = 0; first < z.cols; first += strip.rows) {
    const Index count = std::min(strip.rows, z.cols - first);
    transpose(z.columns(first, count), strip.row_range(0, count));
    kernels().solve(as_factor(columns_), strip.column(0));
    transpose(strip.row_range(0, count), z.columns(first, count));
  }
}

Matrix BandFactor::forms(Team& team, std::span<const std::optional<BandFactor>> factors,
                         ConstView y, ConstView z) {
  const bool paired = y.data != z.data;
  const Index height = kernels().strip_rows, at_once = paired ? height / 2 : height;
  Matrix result(std::ssize(factors), y.cols);
  team.for_blocks(y.cols, at_once, [&](Index first, Index count) {
    Matrix strip(height, y.rows), sums = Matrix::zeros(at_once, result.rows);
    if (count < at_once) fill(strip, 0);
    transpose(y.columns(first, count), strip.row_range(0, count));
    if (paired) transpose(z.columns(first, count), strip.row_range(at_once, count));
    for (Index k = 0; k < result.rows; ++k) {
      if (!factors[k]) continue;
      kernels().forms(as_factor(factors[k]->columns_), strip.data, paired, sums.column(k));
    }
    transpose(sums.row_range(0, count), result.columns(first, count));
  });
  return result;
}

}  // namespace fastelm::solver
