// Chooses the form of the inverse (inverse.hpp) for each run of widths, and where to start anew.
//
// exact   The distinct rows are independent, with every singular value clear of the cutoff.
// soft    Singular values crowd the cutoff, and a ridge stands in for it.
#include "fastelm/sweep/woodbury.hpp"

#include <cmath>
#include <optional>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/sweep/inverse.hpp"
#include "fastelm/sweep/probes.hpp"

namespace fastelm::sweep {
namespace {

constexpr double kPlainCondition = 6e4;  // by the Frobenius norm, for errors near 1e-9

// Starts an Inverse at any width, from a factor of HH' that only ever grows.
class Anchors {
 public:
  Anchors(Team& team, const Merged& merged) : team_(team), merged_(merged) {}

  std::optional<Inverse> exact(const Width& width) {
    const Index order = std::ssize(merged_.rows);
    const double alpha = merged_.problem.alpha;
    if (absorbed_ == 0 && may_be_plain(width)) {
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

  // After `exact` has failed at this width. A model that does not interpolate weighs every copy of
  // a row, so this inverse is over all of them.
  std::optional<Inverse> soft(const Width& width) {
    if (width.cutoff < next_soft_cutoff_ || !looks_crowded(width.cutoff)) return {};
    const Problem& problem = merged_.problem;
    const Index order = problem.h.rows;
    if (!unmerged_) unmerged_.emplace(problem, keep_every_row(order));
    Matrix rows = zeros(team_, factor_.rows, order);
    for (Index i = 0; i < order; ++i) {
      if (merged_.group[i] >= 0) copy(factor_.columns(merged_.group[i], 1), rows.columns(i, 1));
    }
    Matrix r = zeros(team_, order, order);
    add_to_diagonal(r, width.cutoff);
    // Distinct rows are numbered in order of appearance, so `rows` is zero under its diagonal.
    for (Index first = 0, step = ceil_div(rows.rows, 4); first < rows.rows; first += step) {
      const Index rest = order - first;
      absorb_rows(team_, r.block(first, first, rest, rest),
                  rows.block(first, first, std::min(step, rows.rows - first), rest));
    }
    Inverse inverse(team_, *unmerged_, std::move(r), width.size, true);
    if (inverse.ridge_acts_as_cutoff(width.cutoff * width.cutoff)) return inverse;
    next_soft_cutoff_ = kSoftSpan * width.cutoff;
    return {};
  }

 private:
  // No singular value exceeds the shortest row, which shows many a failure without a Gram matrix.
  bool may_be_plain(const Width& width) const {
    std::vector<double> squares(merged_.problem.h.rows, merged_.problem.alpha);
    for (Index j = 0; j < width.size; ++j) {
      const double* column = merged_.problem.h.column(j);
      for (std::size_t i = 0; i < squares.size(); ++i) squares[i] += column[i] * column[i];
    }
    return std::ranges::all_of(merged_.rows, [&](Index row) {
      return std::sqrt(squares[row]) * kPlainCondition > width.norm;
    });
  }

  // A guess from the factor's diagonal, to save anchors that would fail their check. A low rank is
  // left to the leave-out route, which is quicker there.
  bool looks_crowded(double cutoff) const {
    Index above_noise = 0, near = 0;
    for (Index i = 0; i < factor_.rows; ++i) {
      const double length = std::abs(factor_(i, i)) / cutoff;
      above_noise += length > 0.03;
      near += length > 0.1 && length < 1000;
    }
    return near >= 8 && 4 * above_noise > merged_.problem.h.rows;
  }

  Team& team_;
  const Merged& merged_;
  std::optional<Merged> unmerged_;
  Matrix factor_;
  Index absorbed_ = 0;
  double next_soft_cutoff_ = 0;
};

// A square matrix is nearly singular, and a few more columns make a far better anchor.
bool is_wide(const Width& width, Index rows) { return width.size > rows + rows / 100; }

}  // namespace

Widths solve_by_woodbury(Team& team, const Problem& problem, const Widths& widths) {
  const ConstView h = problem.h.columns(0, widths.back().size);
  // Fewer distinct rows than half is a low rank, which the leave-out route is quick at.
  auto width = std::ranges::find_if(widths, [&](const Width& w) { return w.size > h.rows / 2; });
  if (width == widths.end()) return widths;
  DistinctRows distinct =
      problem.alpha == 0 ? merge_repeated_rows(team, h, width->size) : keep_every_row(h.rows);
  while (width != widths.end() && !is_wide(*width, std::ssize(distinct.rows))) ++width;
  if (width == widths.end()) return widths;

  Widths unsolved(widths.begin(), width);
  const Merged merged(problem, std::move(distinct));
  Anchors anchors(team, merged);
  while (width != widths.end()) {
    const auto anchor = width;
    // Solves the widths from here on, for as long as the inverse stays accurate and `holds`.
    const auto run = [&](Inverse& inverse, const auto& holds) {
      for (; width != widths.end() && inverse.widen_to(width->size) && holds(); ++width) {
        inverse.write_outputs(width->out);
        if (!std::isfinite(max_abs(width->out))) break;
      }
    };
    if (auto exact = anchors.exact(*anchor)) {
      run(*exact,
          [&] { return problem.alpha > 0 || clears(exact->inverse_norm(), width->cutoff); });
      for (auto solved = anchor; solved != width && problem.alpha == 0; ++solved) {
        if (solved->interpolates) *solved->interpolates = true;
      }
    } else if (auto soft = anchors.soft(*anchor)) {
      run(*soft, [&] { return width->cutoff <= kSoftSpan * anchor->cutoff; });
    }
    if (width == anchor) unsolved.push_back(*width++);
  }
  return unsolved;
}

}  // namespace fastelm::sweep
