// H = QC is factored once (basis.hpp), and that basis serves every width and fold. A ridge enters
// as L more training rows.
//
// From the widest model down, the directions of Q that the model no longer has join each fold's
// factor (fold_factor.hpp). So do those that the pseudo-inverse drops, for one width (spectrum.hpp)
// or for a run of them (ridge_directions.hpp).
//
// Cost after the basis, with K equal folds and rank r: 3 N^2 r / K. A width at which some fold's
// training rows are rank-deficient adds up to a few N r^2.
#include <cmath>

#include "fastelm/solver/held/leave_out/fold_factor.hpp"
#include "fastelm/solver/held/leave_out/ridge_directions.hpp"
#include "fastelm/solver/held/routes.hpp"
#include "fastelm/solver/held/short_folds.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

// Every fold's factor, as the model narrows. The rows are in consecutive folds.
class Narrowing {
 public:
  Narrowing(Team& team, const Basis& basis, ConstView t, const Folds& folds)
      : team_(team),
        basis_(basis),
        t_(t),
        folds_(folds),
        coordinates_(product(team, basis.q, Op::T, t)),
        spectrum_(team, basis),
        rank_(basis.q.cols),
        factors_(folds.count()),
        full_rank_(folds.count(), false) {
    Matrix residual = copy_of(t);
    multiply(team, -1, basis.q, Op::N, coordinates_, Op::N, 1, residual);
    for_folds([&](Index k) {
      factors_[k] = FoldFactor(team, basis, residual, folds.starts[k], folds.size(k));
    });
  }

  void solve(std::string_view route, WidthSpan widths, Report& report) {
    if (const char* fault = basis_.loss > 0 ? fault_of_basis(widths.back().cutoff) : nullptr) {
      return report.add(route, Verdict::kRefused, fault, widths);
    }
    while (!widths.empty()) {
      const Index lost = rank_ - basis_.rank_at(widths.back().size);
      rank_ -= lost;
      for_folds([&](Index k) {
        factors_[k].add(team_, basis_.q.columns(rank_, lost), coordinates_.row_range(rank_, lost));
      });
      const Index count = solve_by_ridge(widths);
      report.add("ridge_leave_out", Verdict::kSolved, kCrowded, widths.last(count));
      if (count == 0) report.add(route, Verdict::kSolved, solve_one(widths.back()), widths.last(1));
      widths = widths.first(widths.size() - std::max<Index>(count, 1));
    }
  }

 private:
  // Directions for the folds' factors, with their products with T.
  struct Unfitted {
    Matrix directions, coordinates;
  };

  Unfitted unfitted(ConstView in_q) const {
    return {product(team_, basis_.q.columns(0, in_q.rows), Op::N, in_q),
            product(team_, in_q, Op::T, coordinates_.row_range(0, in_q.rows))};
  }

  void for_folds(const std::function<void(Index)>& body) const {
    team_.parallel_for(folds_.count(), body);
  }

  Index most_weak_rows() const {
    return std::ranges::max_element(factors_, {}, &FoldFactor::weak_rows)->weak_rows();
  }

  void errors_to_outputs(View out) const {
    const View held_out = out.row_range(0, folds_.starts.back());
    scale(held_out, -1);
    add_scaled(1, t_.row_range(0, held_out.rows), held_out);
  }

  // Why a basis from Cholesky cannot serve, or null. Its errors are magnified most at the widest
  // width and in the fold that is nearest to singular, so they are measured there.
  const char* fault_of_basis(double cutoff) const {
    if (most_weak_rows() > 0) return "a fold's training rows are nearly singular";
    std::vector<double> norms(factors_.size());
    for_folds([&](Index k) { norms[k] = factors_[k].inverse_norm(team_); });
    const Index worst = std::ranges::max_element(norms) - norms.begin();
    if (!clears(spectrum_.triangle_inverse_norm(rank_) * norms[worst], cutoff)) {
      return "a singular value may be under the cutoff";
    }
    Matrix outputs = copy_of(t_);
    factors_[worst].solve(team_, outputs);
    add_scaled(-1, t_, outputs);  // this leaves zeros outside the fold
    const double error = factors_[worst].error_from_loss(team_, basis_, coordinates_);
    if (error <= tolerance::kMostCholeskyError * max_abs(outputs)) return nullptr;
    return "the measured error is too large";
  }

  // Returns what it found at this width, for the trace.
  const char* solve_one(const Width& width) {
    spectrum_.move_to(width);
    const ConstView q = basis_.q.columns(0, rank_), triangle = basis_.triangle.leading(rank_);
    const Unfitted dropped = unfitted(spectrum_.dropped());
    const bool drops = dropped.directions.cols > 0;
    if (drops || !clears(spectrum_.triangle_inverse_norm(rank_), width.cutoff)) {
      std::ranges::fill(full_rank_, false);
    } else {
      // Training rows of full rank keep it as the model narrows and the cutoff falls.
      for_folds([&](Index k) {
        if (full_rank_[k] || factors_[k].weak_rows() == 0) return;
        full_rank_[k] = clears(factors_[k].training_inverse_norm(team_, q, triangle), width.cutoff);
      });
    }
    bool least_norm = false;
    for (Index k = 0; k < folds_.count(); ++k)
      least_norm |= !full_rank_[k] && factors_[k].weak_rows();
    if (least_norm) spectrum_.prepare();
    for_folds([&](Index k) {
      FoldFactor truncated = drops ? factors_[k].clone() : FoldFactor();
      truncated.add(team_, dropped.directions, dropped.coordinates);
      const FoldFactor& factor = drops ? truncated : factors_[k];
      if (full_rank_[k] || factor.weak_rows() == 0) return factor.solve(team_, width.out);
      const ConstView fitted = coordinates_.row_range(0, rank_);
      factor.solve_least_norm(team_, q, fitted, spectrum_, width.cutoff, width.out);
    });
    errors_to_outputs(width.out);
    if (drops) return "directions under the cutoff are dropped";
    if (least_norm) return "a fold's training rows may lack a direction";
    return rank_ < width.size ? "some neurons add no direction" : "full rank";
  }

  // Solves as many of the last widths as have singular values crowding the cutoff, and returns that
  // number. A ridge may then stand in for the cutoff (see woodbury/inverse.cpp). The crowding is
  // measured on all rows, whose singular values interlace those of each fold's training rows.
  Index solve_by_ridge(WidthSpan widths) {
    const double cutoff = widths.back().cutoff, ridge = cutoff / tolerance::kRidgeSpan;
    const double enough =
        tolerance::kLeastCrowding + tolerance::kCrowdingPerWeakRow * most_weak_rows();
    Index small = 0;  // a guess at the number of directions under the cutoff
    for (Index j = 0; j < rank_; ++j) {
      small += std::abs(basis_.triangle(j, j)) < tuning::kSmallPivot * cutoff;
    }
    if (cutoff >= failed_ridge_ || small < tuning::kSmallPivotsPerCrowding * enough) return 0;
    while (widths.front().cutoff < ridge) widths = widths.subspan(1);
    // The ridge pays only if it gives the folds' factors fewer directions than solve_one would.
    const Index by_ridge = rank_ + widths.back().size - widths.front().size;
    if (small * (std::ssize(widths) - 1) < by_ridge) return 0;

    std::vector<RidgeDirections> left = ridge_directions(team_, basis_, widths, ridge);
    std::vector<FoldFactor> ridged(folds_.count());
    Index count = 0;
    for (; !left.empty() && left.back().crowding >= enough; left.pop_back(), ++count) {
      const Unfitted more = unfitted(left.back().unfitted);
      const View out = widths[left.size() - 1].out;
      for_folds([&](Index k) {
        if (count == 0) ridged[k] = factors_[k].clone();
        ridged[k].add(team_, more.directions, more.coordinates);
        ridged[k].solve(team_, out);
      });
      errors_to_outputs(out);
    }
    if (!left.empty()) failed_ridge_ = ridge;
    return count;
  }

  Team& team_;
  const Basis& basis_;
  ConstView t_;
  const Folds& folds_;
  Matrix coordinates_;  // Q'T
  Spectrum spectrum_;
  Index rank_;
  std::vector<FoldFactor> factors_;
  std::vector<char> full_rank_;  // whether each fold's training rows are known to have it
  double failed_ridge_ = std::numeric_limits<double>::infinity();
};

// Q has the problem's rows in fold order, and after them any rows that stand for the ridge.
void solve_on_basis(Team& team, std::string_view route, Basis basis, const Problem& problem,
                    WidthSpan widths, Report& report) {
  Folds folds{first_indices(basis.q.rows), problem.folds.starts};
  Matrix t = Matrix::zeros(basis.q.rows, problem.t.cols);
  gather_rows(team, problem.t, problem.folds.rows, t);
  const Outputs sorted(widths, t.rows, t.cols);
  if (basis.q.cols == 0) {
    report.add(route, Verdict::kSolved, "no neuron adds a direction", widths);
  } else if (basis.complete || !folds_are_tall(folds, basis.q.cols)) {
    Narrowing(team, basis, t, folds).solve(route, sorted.widths, report);
  } else {
    ShortFolds shorter(team, basis.q, t, folds);
    const Outputs outputs(widths, shorter.t.rows, t.cols);
    basis.q = std::move(shorter.a);
    Narrowing(team, basis, shorter.t, shorter.folds).solve(route, outputs.widths, report);
    shorter.expand(team, outputs, sorted.widths);
  }
  for (Width& width : report.refused) width = *std::ranges::find(widths, width.size, &Width::size);
  team.parallel_for(report.refused.empty() ? std::ssize(widths) : 0, [&](Index s) {
    scatter_rows(sorted.widths[s].out, problem.folds.held_out(), widths[s].out);
  });
}

}  // namespace

Report solve_by_cholesky(Team& team, const Problem& problem, WidthSpan widths) {
  Report report;
  if (std::optional<Basis> basis = cholesky_basis(team, problem, widths)) {
    solve_on_basis(team, "cholesky_leave_out", std::move(*basis), problem, widths, report);
  } else {
    report.add("cholesky_leave_out", Verdict::kRefused, "H is too ill-conditioned", widths);
  }
  return report;
}

Report solve_by_householder(Team& team, Problem problem, WidthSpan widths) {
  Report report;
  const Index rows = problem.h.rows, size = widths.back().size;
  const Index ridge_rows = problem.alpha > 0 ? size : 0;
  const View h = problem.h.rearrange(team, problem.folds.rows, size, ridge_rows);
  add_to_diagonal(h.row_range(rows, ridge_rows), std::sqrt(problem.alpha));
  // The errors of a Householder QR are relative to each column's own length, so the intercept's can
  // be made so long that its weight costs nothing.
  scale(h.block(0, 0, rows, problem.intercept), tolerance::kFreeColumn);
  fill(h.block(rows, 0, ridge_rows, problem.intercept), 0);
  Basis basis = householder_basis(team, h, widths);
  if (problem.intercept) basis.first_length /= tolerance::kFreeColumn;
  solve_on_basis(team, "householder_leave_out", std::move(basis), problem, widths, report);
  return report;
}

}  // namespace fastelm::solver
