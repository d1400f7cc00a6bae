#include "fastelm/linalg/qr.hpp"

#include <cmath>
#include <numeric>

namespace fastelm {
namespace {

constexpr Index kLeafWidth = 16;

// Wider panels run their products faster, but building T costs width / cols of the whole.
Index panel_width(Index cols) { return cols > 2000 ? 192 : cols > 600 ? 96 : 48; }

void reflect_block(Team& team, ConstView v, ConstView t, Op op, View c) {
  Matrix w = product(team, v, Op::T, c);
  multiply_triangular(team, Side::Left, t, op, w);
  multiply(team, -1, v, Op::N, w, Op::N, 1, c);
}

// T12 = -T11 (V1' V2) T22, where V1 is the first h reflectors (Elmroth and Gustavson, 2000).
void couple_halves(Team& team, ConstView v, Index h, View t) {
  const Index rest = v.cols - h, below = v.rows - h;
  const View t12 = t.block(0, h, h, rest);
  multiply(team, -1, v.block(h, 0, below, h), Op::T, v.block(h, h, below, rest), Op::N, 0, t12);
  blas::trmm(Side::Left, t.leading(h), Op::N, t12);
  blas::trmm(Side::Right, t.block(h, h, rest, rest), Op::N, t12);
}

void factor_by_halves(Team& team, View a, View t, View r) {
  const Index n = a.cols;
  if (n <= kLeafWidth) {
    blas::geqrt(a, t);
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i <= j; ++i) r(i, j) = std::exchange(a(i, j), i == j ? 1 : 0);
    }
    return;
  }
  const Index h = ceil_div(n / 2, 8) * 8, rest = n - h;
  const View v1 = a.columns(0, h), v2 = a.block(h, h, a.rows - h, rest);
  const View t22 = t.block(h, h, rest, rest);
  factor_by_halves(team, v1, t.leading(h), r.leading(h));
  reflect_block(team, v1, t.leading(h), Op::T, a.columns(h, rest));
  copy(a.block(0, h, h, rest), r.block(0, h, h, rest));
  fill(a.block(0, h, h, rest), 0);
  factor_by_halves(team, v2, t22, r.block(h, h, rest, rest));
  couple_halves(team, a, h, t);
}

// The reflectors that clear n columns of `rows` into R, from column j on. Each touches one row of
// R, so V is the identity on top of a full block.
class Absorption {
 public:
  Absorption(Team& team, View r, View rows, Index j, Index n)
      : top_(r.row_range(j, n)), rows_(rows), panel_(n + rows.rows, n) {
    copy(top_.columns(j, n), panel_.leading(n));
    clear_lower(panel_.leading(n));
    copy(rows.columns(j, n), panel_.row_range(n, rows.rows));
    t_ = factor_panel(team, panel_, top_.columns(j, n)).t;
  }

  void apply(Team& team, Index first, Index count) const {
    const ConstView v = panel_.row_range(top_.rows, rows_.rows);
    const View top = top_.columns(first, count), bottom = rows_.columns(first, count);
    Matrix w = copy_of(top);
    multiply(team, 1, v, Op::T, bottom, Op::N, 1, w);
    multiply_triangular(team, Side::Left, t_, Op::T, w);
    add_scaled(-1, w, top);
    multiply(team, -1, v, Op::N, w, Op::N, 1, bottom);
  }

 private:
  View top_, rows_;
  Matrix panel_, t_;
};

}  // namespace

Reflectors factor_panel(Team& team, View panel, View r) {
  Reflectors result{0, panel, Matrix::zeros(panel.cols, panel.cols)};
  factor_by_halves(team, panel, result.t, r);
  return result;
}

void reflect(Team& team, const Reflectors& reflectors, Op op, View c) {
  reflect_block(team, reflectors.v, reflectors.t, op,
                c.row_range(reflectors.first, reflectors.v.rows));
}

void join(Team& team, Reflectors& earlier, const Reflectors& later) {
  const Index h = earlier.v.cols, rest = later.v.cols;
  Matrix t = Matrix::zeros(h + rest, h + rest);
  copy(earlier.t, t.leading(h));
  copy(later.t, t.block(h, h, rest, rest));
  earlier.v.cols += rest;
  couple_halves(team, earlier.v, h, t);
  earlier.t = std::move(t);
}

void form_q(Team& team, const std::vector<Reflectors>& panels, View v) {
  for (auto panel = panels.rbegin(); panel != panels.rend(); ++panel) {
    const Index j = panel->first, n = panel->v.cols;
    reflect(team, *panel, Op::N, v.columns(j + n, v.cols - j - n));
    // The panel's own columns are (I - V T V') I = I - V (T V1'), and T V1' is triangular.
    Matrix w = transposed(panel->v.leading(n));
    blas::trmm(Side::Left, panel->t, Op::N, w);
    scale(w, -1);
    const View own = v.block(j, j, v.rows - j, n);
    multiply_triangular(team, Side::Right, w, Op::N, own);
    add_to_diagonal(own, 1);
    fill(v.block(0, j, j, n), 0);
  }
}

Qr::Qr(Team& team, Matrix a, double negligible) : v_(std::move(a)) {
  const Index k = std::min(v_.rows, v_.cols), step = panel_width(k);
  r = zeros(team, k, v_.cols);
  for (Index j = 0; j < k; j += step) {
    const Index n = std::min(step, k - j), rest = v_.cols - j - n;
    panels_.push_back(factor_panel(team, v_.block(j, j, v_.rows - j, n), r.block(j, j, n, n)));
    panels_.back().first = j;
    reflect(team, panels_.back(), Op::T, v_.columns(j + n, rest));
    copy(v_.block(j, j + n, n, rest), r.block(j, j + n, n, rest));
    fill(v_.block(j, j + n, n, rest), 0);
    const Index end = j + n;
    if (std::abs(r(end - 1, end - 1)) < negligible &&
        sum_squares(v_.block(end, end, v_.rows - end, rest)) < negligible * negligible) {
      r.rows = end;
      break;
    }
  }
  v_.cols = r.rows;
}

// Q [Y; 0] = [Y; 0] - V W. For a long V and many columns, finding W first saves a long product.
Matrix Qr::expand(Team& team, ConstView y) const {
  Matrix result = zeros(team, v_.rows, y.cols);
  copy(y, result.row_range(0, y.rows));
  const Index k = v_.cols;
  if (2 * y.cols < k || v_.rows < 3 * k) {
    apply(team, Op::N, result);
    return result;
  }
  // Each panel meets Y less what the later ones took from it, which V'V gives without the long
  // side.
  const Matrix overlaps = gram(team, v_, Op::T);
  Matrix w = product(team, v_.row_range(0, y.rows), Op::T, y);
  for (auto panel = panels_.rbegin(); panel != panels_.rend(); ++panel) {
    const Index j = panel->first, n = panel->v.cols, rest = k - j - n;
    const View own = w.row_range(j, n);
    multiply(team, -1, overlaps.block(j, j + n, n, rest), Op::N, w.row_range(j + n, rest), Op::N, 1,
             own);
    multiply_triangular(team, Side::Left, panel->t, Op::N, own);
  }
  multiply(team, -1, v_, Op::N, w, Op::N, 1, result);
  return result;
}

void Qr::apply(Team& team, Op op, View c) const {
  const Index count = std::ssize(panels_);
  for (Index k = 0; k < count; ++k) reflect(team, panels_[op == Op::T ? k : count - 1 - k], op, c);
}

Matrix Qr::thin_q(Team& team) && {
  form_q(team, panels_, v_);
  return std::move(v_);
}

void absorb_rows(Team& team, View r, View rows) {
  if (rows.empty()) return;
  constexpr Index kBlock = 96;
  const bool few = rows.rows < 400;
  const Index step = std::min<Index>(panel_width(r.cols), few ? 32 : kBlock);
  const Index strip = (few ? 2 : 5) * kBlock;
  const auto factor_block = [&](Index first, Index end) {
    std::vector<Absorption> panels;
    for (Index j = first; j < std::min(end, r.rows); j += step) {
      const Index n = std::min(step, r.rows - j);
      panels.emplace_back(team, r, rows, j, n).apply(team, j + n, end - j - n);
    }
    return panels;
  };
  // The next block is factored while the others are still being updated.
  std::vector<Absorption> panels = factor_block(0, std::min(kBlock, r.cols)), next;
  for (Index first = kBlock; first < r.cols && !panels.empty(); first += kBlock) {
    const Index end = std::min(first + kBlock, r.cols);
    team.parallel_for(1 + ceil_div(r.cols - end, strip), [&](Index piece) {
      const Index j = piece == 0 ? first : end + (piece - 1) * strip;
      const Index count = piece == 0 ? end - first : std::min(strip, r.cols - j);
      for (const Absorption& panel : panels) panel.apply(team, j, count);
      if (piece == 0) next = factor_block(first, end);
    });
    panels = std::move(next);
  }
}

// A slab of rows is zero to the left of its first, and so changes only the trailing block.
void absorb_triangle(Team& team, View r, ConstView other, ConstView more) {
  const Index step = std::clamp<Index>(r.rows / 4, 400, 768);
  for (Index first = 0; first < r.rows; first += step) {
    const Index count = std::min(step, r.rows - first), cols = r.cols - first;
    Matrix slab(count + (first == 0 ? more.rows : 0), cols);
    copy(other.block(first, first, count, cols), slab.row_range(0, count));
    clear_lower(slab.leading(count));
    if (first == 0) copy(more, slab.row_range(count, more.rows));
    absorb_rows(team, r.block(first, first, r.rows - first, cols), slab);
  }
}

// The ridge goes on top. Were it below and much the larger, rounding would swamp the rows of R.
Matrix with_ridge(Team& team, ConstView r, double root) {
  Matrix result = zeros(team, r.rows, r.cols);
  add_to_diagonal(result, root);
  absorb_triangle(team, result, r);
  return result;
}

Pivots pivoted_qr(Team& team, View a, Index candidates, double longest, double total) {
  Pivots pivots{0, std::vector<Index>(candidates)};
  std::iota(pivots.order.begin(), pivots.order.end(), 0);
  for (Index& k = pivots.count; k < std::min(a.rows, candidates); ++k) {
    team.checkpoint();
    Index best = k;
    double most = 0, sum = 0;
    for (Index j = k; j < candidates; ++j) {  // summed afresh: downdating loses the small ones
      const double squares = sum_squares(a.block(k, j, a.rows - k, 1));
      sum += squares;
      if (squares > most) most = squares, best = j;
    }
    if (most <= longest * longest && sum <= total * total) break;
    if (best != k) std::swap_ranges(a.column(k), a.column(k) + a.rows, a.column(best));
    std::swap(pivots.order[k], pivots.order[best]);
    blas::eliminate_column(a.block(k, k, a.rows - k, a.cols - k));
  }
  return pivots;
}

}  // namespace fastelm
