// Norms are held as base-2 logarithms here, because an activation that grows exponentially can
// spread one H over the whole range of a double.
#include "fastelm/solver/held/batches.hpp"

#include <cmath>
#include <map>
#include <numeric>

#include "fastelm/linalg/svd.hpp"

namespace fastelm::solver {
namespace {

constexpr double kLogZero = -std::numeric_limits<double>::infinity();

// log2 hypot(2^a, 2^b)
double log_hypot(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kLogZero ? a : a + 0.5 * std::log2(1 + std::exp2(2 * (b - a)));
}

// Element (k, s) is the Frobenius norm of fold k's rows over the neurons that width s adds. The
// last row is for the rows that always train. Each row of H is first multiplied by its root.
Matrix added_log_norms(Team& team, const Problem& problem, std::span<const double> roots,
                       WidthSpan widths) {
  Matrix norms(problem.folds.count() + 1, std::ssize(widths));
  team.parallel_for(norms.cols, [&](Index s) {
    const Index first = s > 0 ? widths[s - 1].size : 0;
    const ConstView block = problem.h.columns(first, widths[s].size - first);
    std::vector<double> row_squares(block.rows);
    for (Index j = 0; j < block.cols; ++j) {
      for (Index i = 0; i < block.rows; ++i) row_squares[i] += block(i, j) * block(i, j);
    }
    for (Index k = 0; k < norms.rows; ++k) {
      double squares = 0, factor = 1;
      for (Index row : problem.folds.of(k)) squares += row_squares[row] * roots[row] * roots[row];
      if (!(squares < tolerance::kMostPlainSquares && 1 / squares < tolerance::kMostPlainSquares)) {
        Matrix part = take_rows(block, problem.folds.of(k));
        for (Index i = 0; Index row : problem.folds.of(k))
          scale(part.row_range(i++, 1), roots[row]);
        scale(part, factor = unit_scale(max_abs(part)));
        squares = sum_squares(part);
      }
      norms(k, s) = 0.5 * std::log2(squares) - std::log2(factor);
    }
  });
  return norms;
}

}  // namespace

std::vector<Batch> group_by_scale(Team& team, const Problem& problem, std::span<const double> roots,
                                  WidthSpan widths) {
  const Folds& folds = problem.folds;
  const Matrix added = added_log_norms(team, problem, roots, widths);
  const std::vector<double> ones(roots.size(), 1);
  const Matrix unweighted = std::ranges::equal(roots, ones)
                                ? copy_of(added)
                                : added_log_norms(team, problem, ones, widths);
  const double mean_weight =
      std::inner_product(roots.begin(), roots.end(), roots.begin(), 0.0) / roots.size();
  std::vector<bool> too_light;
  for (Index k = 0; k < folds.count(); ++k) {
    too_light.push_back(std::ranges::any_of(folds.of(k), [&](Index row) {
      return roots[row] * roots[row] <= tolerance::kLeastWeight * mean_weight;
    }));
  }
  // Of each fold, at the width in hand.
  std::vector<double> norms(added.rows, kLogZero), test_norms = norms;
  const auto norm_without = [&](Index fold) {
    double total = kLogZero;
    for (Index k = 0; k < added.rows; ++k) total = k == fold ? total : log_hypot(total, norms[k]);
    return total;
  };
  const Index most_rows = folds.most_training_rows();
  std::map<Index, std::vector<Batch>> by_fold;
  for (Index s = 0; s < added.cols; ++s) {
    const Index size = widths[s].size;
    // Adds the width to the fold's latest batch, or to a new one if the scale has drifted.
    const auto enter = [&](Index fold, double norm, double test_norm) -> Batch& {
      const double per_neuron = 0.5 * std::log2(double(size));
      const Batch fresh{fold, norm - per_neuron, std::max(test_norm, norm) - per_neuron};
      std::vector<Batch>& own = by_fold[fold];
      const auto near = [](double a, double b) {
        return std::abs(a - b) < tolerance::kMostDriftBits;
      };
      if (own.empty() || !near(fresh.log_length, own.back().log_length) ||
          !near(fresh.log_test_length, own.back().log_test_length)) {
        own.push_back(fresh);
      }
      own.back().widths.push_back(widths[s]);
      return own.back();
    };
    for (Index k = 0; k < added.rows; ++k) {
      norms[k] = log_hypot(norms[k], added(k, s));
      test_norms[k] = log_hypot(test_norms[k], unweighted(k, s));
    }
    const double whole = norm_without(-1);
    std::set<std::pair<Index, Index>> apart;
    for (Index k = 0; k < folds.count(); ++k) {
      const double share = std::exp2(2 * (norms[k] - whole));
      const double training = share < tolerance::kMostSubtractedShare
                                  ? whole + 0.5 * std::log2(1 - share)
                                  : norm_without(k);
      const double rows_ratio =
          double(std::max(most_rows, size)) / std::max(folds.training_rows(k), size);
      if (!too_light[k] &&
          !(whole - training + std::log2(rows_ratio) > tolerance::kMostCutoffGapBits))
        continue;
      enter(k, training, test_norms[k]);
      apart.emplace(size, k);
    }
    if (std::ssize(apart) < folds.count()) enter(-1, whole, whole).left_apart.merge(apart);
  }
  std::vector<Batch> batches;
  for (auto& [fold, own] : by_fold) std::ranges::move(own, std::back_inserter(batches));
  return batches;
}

}  // namespace fastelm::solver
