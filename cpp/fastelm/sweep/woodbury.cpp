// With A = (HH' + alpha I)^-1, the model fitted to targets y has the norm y'Ay. Holding a fold
// out leaves its targets free to make that least, so its errors e solve A_kk e = (Ay)_k. New
// neurons change A by a low-rank term, and one inverse serves every width and fold.
//
// Plain: A itself is kept. Its rounding errors are eps kappa^2. Cost: 3 N^2 L.
// Whitened: A = Z'BZ, where Z = R^-T comes from the QR of H' at an anchor width and B starts as
// the identity. Only B is updated, and it stays well conditioned, so errors are eps kappa.
// Cost: 6 N^2 L.
#include "fastelm/sweep/woodbury.hpp"

#include <cmath>
#include <numeric>
#include <optional>

#include "fastelm/qr.hpp"
#include "fastelm/sweep/distinct_rows.hpp"
#include "fastelm/sweep/probes.hpp"

namespace fastelm::sweep {
namespace {

constexpr double kPlainCondition = 6e4;  // by the Frobenius norm, for errors near 1e-9
constexpr double kMostGrowth = 1e8;      // of cond(B), before a new anchor
constexpr Index kMostColumns = 192;      // per update, which also costs 3 N columns^2

// A fold in terms of distinct rows. One with a copy outside the fold still trains, on the mean
// target of those copies, so its error is known beforehand.
struct MergedFold {
  std::vector<Index> groups;  // those held out entirely come first
  Index unknown = 0;          // how many they are
  Matrix known_errors;        // of the others
  std::vector<Index> places;  // in `groups`, of each row of the fold; -1 for a zero row
};

// The problem on distinct rows, whose targets are the means of their copies'.
struct Merged {
  Merged(const Problem& original, DistinctRows distinct);

  const Problem& problem;
  std::vector<Index> rows;
  Matrix targets;
  std::vector<MergedFold> folds;

  Matrix columns(Team& team, Index first, Index end) const {
    return gather_rows(team, problem.h.columns(first, end - first), rows);
  }
};

Merged::Merged(const Problem& original, DistinctRows distinct)
    : problem(original), rows(std::move(distinct.rows)) {
  const ConstView t = problem.t;
  const std::vector<Index>& group = distinct.group;
  std::vector<Index> copies(rows.size()), inside(rows.size()), place(rows.size());
  targets = Matrix::zeros(std::ssize(rows), t.cols);
  for (Index g : group) {
    if (g >= 0) ++copies[g];
  }
  for (Index i = 0; i < t.rows; ++i) {
    if (group[i] < 0) continue;
    add_scaled(1 / double(copies[group[i]]), t.row_range(i, 1), targets.row_range(group[i], 1));
  }
  for (Index k = 0; k < problem.folds.count(); ++k) {
    MergedFold& fold = folds.emplace_back();
    for (Index i : problem.folds.of(k)) {
      if (group[i] >= 0 && inside[group[i]]++ == 0) fold.groups.push_back(group[i]);
    }
    const auto shared =
        std::ranges::stable_partition(fold.groups, [&](Index g) { return inside[g] == copies[g]; });
    fold.unknown = std::ssize(fold.groups) - std::ssize(shared);
    fold.known_errors = Matrix::zeros(std::ssize(shared), t.cols);
    for (Index p = 0; p < std::ssize(fold.groups); ++p) place[fold.groups[p]] = p;
    for (Index i : problem.folds.of(k)) {
      const Index g = group[i];
      fold.places.push_back(g < 0 ? -1 : place[g]);
      if (g < 0 || place[g] < fold.unknown) continue;
      for (Index j = 0; j < t.cols; ++j) {
        fold.known_errors(place[g] - fold.unknown, j) +=
            (t(i, j) - targets(g, j)) / double(copies[g] - inside[g]);
      }
    }
    for (Index g : fold.groups) inside[g] = 0;
  }
}

class Inverse {
 public:
  // R'R = HH' + alpha I at the given width.
  Inverse(Team& team, const Merged& merged, Matrix r, Index width, bool whiten);

  // False if B has lost too much accuracy, which leaves this object unusable.
  bool widen_to(Index width);
  // The estimate of |pinv(H)|_F.
  double inverse_norm() const;
  void write_outputs(View out) const;

 private:
  // Z E_k = Q S, for the fold's columns E_k of the identity; block = Q'BQ.
  struct WhitenedFold {
    Matrix q, s, block;
  };

  bool whitened() const { return !anchor_.empty(); }
  Matrix errors(Index k) const;

  Team& team_;
  const Merged& merged_;
  Index width_;
  double growth_ = 1;
  Matrix anchor_;   // R, if whitened
  Matrix b_;        // B, or A
  Matrix sides_;    // Z [y, probes]
  Matrix weights_;  // B Z [y, probes]
  std::vector<WhitenedFold> folds_;
};

Inverse::Inverse(Team& team, const Merged& merged, Matrix r, Index width, bool whiten)
    : team_(team), merged_(merged), width_(width), sides_(r.rows, merged.targets.cols + kProbes) {
  copy(merged.targets, sides_.columns(0, merged.targets.cols));
  copy(probes(r.rows), sides_.columns(merged.targets.cols, kProbes));
  if (!whiten) {
    weights_ = copy_of(sides_);
    solve_cholesky(team, r, weights_);
    b_ = std::move(r);
    invert_triangular(team, b_);
    square_triangular(team, b_);
    return;
  }
  anchor_ = std::move(r);
  solve_triangular(team, Side::Left, anchor_, Op::T, sides_);
  weights_ = copy_of(sides_);
  b_ = zeros(team, anchor_.rows, anchor_.rows);
  add_to_diagonal(b_, 1);
  folds_.resize(merged.folds.size());
  team.parallel_for(std::ssize(folds_), [&](Index k) {
    const std::vector<Index>& groups = merged.folds[k].groups;
    Matrix columns = Matrix::zeros(anchor_.rows, std::ssize(groups));
    for (Index p = 0; p < columns.cols; ++p) columns(groups[p], p) = 1;
    solve_triangular(team, Side::Left, anchor_, Op::T, columns);
    Qr qr(team, std::move(columns));
    folds_[k].s = std::move(qr.r);
    folds_[k].q = std::move(qr).thin_q(team);
    folds_[k].block = identity(std::ssize(groups));
  });
}

bool Inverse::widen_to(Index width) {
  while (width_ < width) {
    const Index count = ceil_div(width - width_, ceil_div(width - width_, kMostColumns));
    const Matrix u = merged_.columns(team_, width_, width_ + count);
    if (whitened()) {
      solve_triangular(team_, Side::Left, anchor_, Op::T, u);
      growth_ += sum_squares(u);
      if (!(growth_ < kMostGrowth)) return false;
    }
    // (B^-1 + UU')^-1 = B - VV', where V = B U C^-1 and C'C = I + U'BU.
    const Matrix v = symmetric_product(team_, b_, u), c = product(team_, u, Op::T, v);
    add_to_diagonal(c, 1);
    if (!(max_abs(c) < kMostGrowth) || cholesky(team_, c) < count) return false;
    solve_triangular(team_, Side::Right, c, Op::N, v);
    rank_update(team_, -1, v, Op::N, 1, b_);
    multiply(team_, -1, v, Op::N, product(team_, v, Op::T, sides_), Op::N, 1, weights_);
    team_.parallel_for(std::ssize(folds_), [&](Index k) {
      rank_update(team_, -1, product(team_, folds_[k].q, Op::T, v), Op::N, 1, folds_[k].block);
    });
    width_ += count;
  }
  return true;
}

double Inverse::inverse_norm() const {
  double trace = 0;
  for (Index j = merged_.targets.cols; j < sides_.cols; ++j) {
    trace += std::inner_product(sides_.column(j), sides_.column(j) + sides_.rows,
                                weights_.column(j), 0.0);
  }
  return std::sqrt(trace / kProbes);
}

Matrix Inverse::errors(Index k) const {
  const MergedFold& fold = merged_.folds[k];
  const Index n = std::ssize(fold.groups), unknown = fold.unknown, known = n - unknown;
  const ConstView weights = weights_.columns(0, merged_.targets.cols);
  const Matrix block = whitened() ? copy_of(folds_[k].block) : Matrix(n, n);
  for (Index j = 0; j < n && !whitened(); ++j) {
    for (Index i = 0; i <= j; ++i) {
      const auto [row, column] = std::minmax(fold.groups[i], fold.groups[j]);
      block(i, j) = b_(row, column);
    }
  }
  // In the fold's basis the unknowns are S e, whose last rows the known errors fix.
  Matrix e =
      whitened() ? product(team_, folds_[k].q, Op::T, weights) : take_rows(weights, fold.groups);
  const View head = e.row_range(0, unknown), tail = e.row_range(unknown, known);
  copy(fold.known_errors, tail);
  if (whitened())
    blas::trmm(Side::Left, folds_[k].s.block(unknown, unknown, known, known), Op::N, tail);
  multiply(team_, -1, block.block(0, unknown, unknown, known), Op::N, tail, Op::N, 1, head);
  if (cholesky(team_, block.leading(unknown)) < unknown) fill(head, std::nan(""));
  solve_cholesky(team_, block.leading(unknown), head);
  copy(fold.known_errors, tail);
  if (whitened()) {
    multiply(team_, -1, folds_[k].s.block(0, unknown, unknown, known), Op::N, tail, Op::N, 1, head);
    solve_triangular(team_, Side::Left, folds_[k].s.leading(unknown), Op::N, head);
  }
  return e;
}

void Inverse::write_outputs(View out) const {
  team_.parallel_for(std::ssize(merged_.folds), [&](Index k) {
    const MergedFold& fold = merged_.folds[k];
    const Indices rows = merged_.problem.folds.of(k);
    const Matrix e = errors(k);
    for (Index j = 0; j < out.cols; ++j) {
      for (Index i = 0; i < std::ssize(rows); ++i) {
        const Index p = fold.places[i];
        out(rows[i], j) = p < 0 ? 0 : merged_.targets(fold.groups[p], j) - e(p, j);
      }
    }
  });
}

// Starts an Inverse at any width, from factors that only ever grow.
class Anchors {
 public:
  Anchors(Team& team, const Merged& merged) : team_(team), merged_(merged) {}

  std::optional<Inverse> at(const Width& width) {
    const Index order = std::ssize(merged_.rows);
    const double alpha = merged_.problem.alpha;
    if (absorbed_ == 0) {
      Matrix r = gram(team_, merged_.columns(team_, 0, width.size), Op::N);
      add_to_diagonal(r, alpha);
      if (cholesky(team_, r) == order &&
          width.norm * probed_norm(probe_inverse(team_, r)) < kPlainCondition) {
        return Inverse(team_, merged_, std::move(r), width.size, false);
      }
    }
    Matrix rows = transposed(team_, merged_.columns(team_, absorbed_, width.size));
    if (absorbed_ == 0 && alpha == 0) {
      factor_ = Qr(team_, std::move(rows)).r;
    } else {
      if (absorbed_ == 0) {
        factor_ = zeros(team_, order, order);
        add_to_diagonal(factor_, std::sqrt(alpha));
      }
      absorb_rows(team_, factor_, rows);
    }
    absorbed_ = width.size;
    if (alpha == 0 && !clears(probed_norm(probe_inverse(team_, factor_)), width.cutoff)) return {};
    return Inverse(team_, merged_, copy_of(team_, factor_), width.size, true);
  }

 private:
  Team& team_;
  const Merged& merged_;
  Matrix factor_;
  Index absorbed_ = 0;
};

// A square matrix is nearly singular, and a few more columns make a far better anchor.
bool is_wide(const Width& width, Index rows) { return width.size > rows + rows / 100; }

}  // namespace

Widths solve_by_woodbury(Team& team, const Problem& problem, const Widths& widths) {
  const ConstView h = problem.h.columns(0, widths.back().size);
  // Fewer distinct rows than half is a low rank, which the leave-out route is quick at.
  auto width = std::ranges::find_if(widths, [&](const Width& w) { return w.size > h.rows / 2; });
  if (width == widths.end()) return widths;
  DistinctRows distinct;
  if (problem.alpha == 0) {
    distinct = merge_repeated_rows(team, h, width->size);
  } else {
    distinct.rows.resize(h.rows);
    std::iota(distinct.rows.begin(), distinct.rows.end(), 0);
    distinct.group = distinct.rows;
  }
  while (width != widths.end() && !is_wide(*width, std::ssize(distinct.rows))) ++width;
  if (width == widths.end()) return widths;

  Widths unsolved(widths.begin(), width);
  const Merged merged(problem, std::move(distinct));
  Anchors anchors(team, merged);
  while (width != widths.end()) {
    std::optional<Inverse> inverse = anchors.at(*width);
    const auto anchor = width;
    while (inverse && width != widths.end() && inverse->widen_to(width->size) &&
           (problem.alpha > 0 || clears(inverse->inverse_norm(), width->cutoff))) {
      inverse->write_outputs(width->out);
      if (!std::isfinite(max_abs(width->out))) break;
      ++width;
    }
    if (width == anchor) unsolved.push_back(*width++);
  }
  return unsolved;
}

}  // namespace fastelm::sweep
