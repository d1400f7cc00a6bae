#include "fastelm/sweep/descent.hpp"

#include <cmath>

#include "fastelm/sweep/fading.hpp"
#include "fastelm/sweep/fold_factor.hpp"
#include "fastelm/sweep/probes.hpp"

namespace fastelm::sweep {
namespace {

// A pivot of S is how much of a direction the training rows see. Above this, holding the fold out
// cannot take a singular value from clearly above the cutoff to clearly below it.
constexpr double kSafePivot = 0.05;
// What a basis from Cholesky may cost in accuracy, against the largest output.
constexpr double kMostError = 3e-8;

class Descent {
 public:
  Descent(Team& team, const Basis& basis, ConstView t, const Folds& folds)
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
    // A basis from Cholesky resolves no pivot whose square is near its loss.
    const double least_pivot = basis.loss == 0 ? kSafePivot : 30 * std::sqrt(basis.loss);
    for_folds([&](Index k) {
      factors_[k] = FoldFactor(team, basis, residual, folds.starts[k], folds.size(k), least_pivot);
    });
  }

  // Whether a basis from Cholesky serves at the widest width, where its errors are magnified most.
  // They are measured on the fold that is nearest to singular.
  bool is_accurate(double cutoff) const {
    if (most_suspects() > 0) return false;
    std::vector<double> norms(factors_.size());
    for_folds([&](Index k) { norms[k] = factors_[k].inverse_norm(team_); });
    const Index worst = std::ranges::max_element(norms) - norms.begin();
    if (!clears(spectrum_.skeleton_inverse_norm(rank_) * norms[worst], cutoff)) return false;
    Matrix outputs = copy_of(t_);
    factors_[worst].solve(team_, outputs);
    add_scaled(-1, t_, outputs);  // zero outside the fold
    return factors_[worst].error_from_loss(team_, basis_, coordinates_) <=
           kMostError * max_abs(outputs);
  }

  // Solves the last of `widths`, and perhaps some before it. Returns how many.
  Index solve_widest(std::span<const Width> widths) {
    const Width& width = widths.back();
    const Index lost = rank_ - basis_.rank_at(width.size);
    rank_ -= lost;
    for_folds([&](Index k) {
      factors_[k].add(team_, basis_.q.columns(rank_, lost), coordinates_.row_range(rank_, lost));
    });
    if (const Index count = solve_crowded(widths)) return count;
    solve_one(width);
    return 1;
  }

 private:
  // Directions for the folds' factors, from their coordinates in the first columns of Q.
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

  Index most_suspects() const {
    return std::ranges::max_element(factors_, {}, &FoldFactor::suspects)->suspects();
  }

  void errors_to_outputs(View out) const {
    const View held_out = out.row_range(0, folds_.starts.back());
    scale(held_out, -1);
    add_scaled(1, t_.row_range(0, held_out.rows), held_out);
  }

  void solve_one(const Width& width) {
    spectrum_.move_to(width);
    const ConstView q = basis_.q.columns(0, rank_), fitted = coordinates_.row_range(0, rank_);
    const Unfitted dropped = unfitted(spectrum_.dropped());
    const bool truncates = dropped.directions.cols > 0;
    if (truncates || !clears(spectrum_.skeleton_inverse_norm(rank_), width.cutoff)) {
      std::ranges::fill(full_rank_, false);
    } else {
      // Training rows of full rank keep it as the model narrows and the cutoff falls.
      for_folds([&](Index k) {
        if (full_rank_[k] || factors_[k].suspects() == 0) return;
        full_rank_[k] =
            clears(factors_[k].training_inverse_norm(team_, q, basis_.skeleton.leading(rank_)),
                   width.cutoff);
      });
    }
    for (Index k = 0; k < folds_.count(); ++k) {
      if (!full_rank_[k] && factors_[k].suspects() > 0) spectrum_.prepare();
    }
    for_folds([&](Index k) {
      FoldFactor truncated = truncates ? factors_[k].clone() : FoldFactor();
      truncated.add(team_, dropped.directions, dropped.coordinates);
      const FoldFactor& factor = truncates ? truncated : factors_[k];
      if (full_rank_[k] || factor.suspects() == 0) return factor.solve(team_, width.out);
      factor.solve_least_norm(team_, q, fitted, spectrum_, width.cutoff, width.out);
    });
    errors_to_outputs(width.out);
  }

  // A ridge may stand in for the cutoff where the training rows' singular values crowd it (see
  // inverse.cpp). Theirs interlace those of H, and only a suspect can take one far away.
  Index solve_crowded(std::span<const Width> widths) {
    const double cutoff = widths.back().cutoff, ridge = cutoff / kSoftSpan;
    const double enough = 2 + 0.5 * double(most_suspects());
    Index weak = 0;  // a guess at the number of dropped directions, to tell whether a ridge pays
    for (Index j = 0; j < rank_; ++j) weak += std::abs(basis_.skeleton(j, j)) < 3 * cutoff;
    if (cutoff >= failed_ridge_ || double(weak) < 8 * enough) return 0;
    widths = {std::ranges::find_if(widths, [&](const Width& w) { return w.cutoff >= ridge; }),
              widths.end()};
    const Index by_ridge = rank_ + widths.back().size - widths.front().size;
    if (weak * (std::ssize(widths) - 1) < by_ridge) return 0;

    std::vector<Fade> fades = fade(team_, basis_, widths, ridge);
    std::vector<FoldFactor> faded(folds_.count());
    Index count = 0;
    for (; !fades.empty() && fades.back().crowding >= enough; fades.pop_back(), ++count) {
      const Unfitted more = unfitted(fades.back().directions);
      const View out = widths[fades.size() - 1].out;
      for_folds([&](Index k) {
        if (count == 0) faded[k] = factors_[k].clone();
        faded[k].add(team_, more.directions, more.coordinates);
        faded[k].solve(team_, out);
      });
      errors_to_outputs(out);
    }
    if (!fades.empty()) failed_ridge_ = ridge;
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
  std::vector<char> full_rank_;
  double failed_ridge_ = std::numeric_limits<double>::infinity();
};

}  // namespace

bool descend(Team& team, const Basis& basis, ConstView t, const Folds& folds,
             const Widths& widths) {
  Descent descent(team, basis, t, folds);
  if (basis.loss > 0 && !descent.is_accurate(widths.back().cutoff)) return false;
  for (Index left = std::ssize(widths); left > 0;) {
    left -= descent.solve_widest(std::span(widths).first(left));
  }
  return true;
}

}  // namespace fastelm::sweep
