// Starts an inverse (inverse.hpp) at one width, widens it for as long as it stays accurate, and
// then starts another. The inverse is exact if the distinct rows are independent, with every
// singular value clear of the cutoff. If singular values crowd the cutoff, a ridge stands in for
// it.
#include <cmath>
#include <optional>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/held/routes.hpp"
#include "fastelm/solver/held/woodbury/inverse.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

// Starts an Inverse at ascending widths, from one triangular factor of HH' that it widens to each.
class InverseStarter {
 public:
  InverseStarter(Team& team, const Merged& merged) : team_(team), merged_(merged) {}

  std::optional<Inverse> exact(const Width& width) {
    const Index order = std::ssize(merged_.rows);
    const double alpha = merged_.problem.alpha;
    if (absorbed_ == 0 && may_be_plain(width)) {
      Matrix r = gram(team_, merged_.columns(team_, 0, width.size), Op::N);
      add_to_diagonal(r, alpha);
      if (cholesky(team_, r) == order &&
          width.norm * probed_norm(probe_inverse(team_, r)) < tolerance::kMostPlainCondition) {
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

  // To be called after `exact` has failed at this width. A ridge fits no row exactly, so each copy
  // of a row counts, and this inverse is over all the rows.
  std::optional<Inverse> ridged(const Width& width) {
    if (width.cutoff < next_ridge_ || !looks_crowded(width.cutoff)) return {};
    const Problem& problem = merged_.problem;
    const Index order = problem.h.rows;
    if (!unmerged_) unmerged_.emplace(problem, every_row(order));
    Matrix rows = zeros(team_, factor_.rows, order);
    for (Index i = 0; i < order; ++i) {
      if (merged_.group[i] >= 0) copy(factor_.columns(merged_.group[i], 1), rows.columns(i, 1));
    }
    Matrix r = zeros(team_, order, order);
    add_to_diagonal(r, width.cutoff);
    // Distinct rows are numbered in order of appearance, so `rows` is zero under its diagonal.
    for (Index first = 0, step = ceil_div(rows.rows, tuning::kTriangleStrips); first < rows.rows;
         first += step) {
      const Index rest = order - first;
      absorb_rows(team_, r.block(first, first, rest, rest),
                  rows.block(first, first, std::min(step, rows.rows - first), rest));
    }
    Inverse inverse(team_, *unmerged_, std::move(r), width.size, true);
    if (inverse.ridge_acts_as_cutoff(width.cutoff * width.cutoff)) return inverse;
    next_ridge_ = tolerance::kRidgeSpan * width.cutoff;
    return {};
  }

 private:
  // The least singular value is at most the length of the shortest row. That often rules the plain
  // inverse out before HH' is formed.
  bool may_be_plain(const Width& width) const {
    std::vector<double> squares(merged_.problem.h.rows, merged_.problem.alpha);
    team_.for_blocks(merged_.problem.h.rows, tuning::kRowsPerTask, [&](Index first, Index count) {
      for (Index j = 0; j < width.size; ++j) {
        const double* column = merged_.problem.h.column(j);
        for (Index i = first; i < first + count; ++i) squares[i] += column[i] * column[i];
      }
    });
    return std::ranges::all_of(merged_.rows, [&](Index row) {
      return std::sqrt(squares[row]) * tolerance::kMostPlainCondition > width.norm;
    });
  }

  // A guess from the factor's diagonal, which saves starting inverses that would fail their check.
  bool looks_crowded(double cutoff) const {
    Index above_noise = 0, near = 0;
    for (Index i = 0; i < factor_.rows; ++i) {
      const double length = std::abs(factor_(i, i)) / cutoff;
      above_noise += length > tuning::kNoisePivot;
      near += length > tuning::kNearPivotFrom && length < tuning::kNearPivotTo;
    }
    return near >= tuning::kLeastNearPivots &&
           above_noise > tuning::kLeastRankShare * merged_.problem.h.rows;
  }

  Team& team_;
  const Merged& merged_;
  std::optional<Merged> unmerged_;
  Matrix factor_;
  Index absorbed_ = 0;     // the neurons in the factor
  double next_ridge_ = 0;  // a ridge that failed is not tried again under this cutoff
};

}  // namespace

Report solve_by_woodbury(Team& team, const Problem& problem, DistinctRows distinct,
                         WidthSpan widths) {
  Report report;
  const Merged merged(problem, std::move(distinct));
  InverseStarter starter(team, merged);
  while (!widths.empty()) {
    const Width& start = widths.front();
    std::size_t count = 0;
    // Solves the widths from here on, for as long as the inverse stays accurate and `holds`.
    const auto run = [&](Inverse& inverse, const auto& holds) {
      for (const Width& width : widths) {
        if (!inverse.widen_to(width.size) || !holds(width)) break;
        inverse.write_outputs(width.out);
        if (!std::isfinite(max_abs(width.out))) break;
        ++count;
      }
      return widths.first(count);
    };
    const char* refusal = "a fold's block of the inverse is singular";
    if (auto exact = starter.exact(start)) {
      const WidthSpan solved = run(*exact, [&](const Width& width) {
        return problem.alpha > 0 || clears(exact->inverse_norm(), width.cutoff);
      });
      const char* route = exact->whitened() ? "whitened_woodbury" : "woodbury";
      report.add(route, Verdict::kSolved, "more neurons than distinct rows", solved);
      for (const Width& width : solved) report.interpolated.push_back(width.neurons);
    } else if (auto ridged = starter.ridged(start)) {
      const double most = tolerance::kRidgeSpan * start.cutoff;
      const WidthSpan solved =
          run(*ridged, [&](const Width& width) { return width.cutoff <= most; });
      report.add("ridge_woodbury", Verdict::kSolved, kCrowded, solved);
    } else {
      refusal = "the distinct rows are dependent";
    }
    if (count == 0) report.add("woodbury", Verdict::kRefused, refusal, widths.first(++count));
    widths = widths.subspan(count);
  }
  return report;
}

}  // namespace fastelm::solver
