#include "fastelm/selection/sharing.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "fastelm/rows/wild.hpp"

namespace fastelm::selection {
namespace {

// Two scalings differ if a column moves by this share of its spread, or its spread by this factor.
// That factor is reached when a fold holds half of a column's variance. Chance must not explain
// either, at this many standard errors.
constexpr double kLeastShift = 0.1, kLeastStretch = std::numbers::sqrt2, kStandardErrors = 5;
// A few far cells cannot move the share of right answers among this many rows. They can move a
// squared error, however many rows there are.
constexpr double kRowsThatDrownFarCells = 500;
// Of many small folds, only those with a column's extremes are examined: the others hold too little
// to move a statistic.
constexpr double kSmallFold = 0.02;

// One end of a column: its outermost value, the part that holds it, and the others' outermost.
// The lower end is negated, so that outward is upward at both.
struct End {
  double first = -std::numeric_limits<double>::infinity(), second = first;
  Index holder = 0;

  void add(Index part, double value) {
    if (value > first) holder = part;
    second = std::max(second, std::min(first, value));
    first = std::max(first, value);
  }
  double without(Index part) const { return part == holder ? second : first; }
};

// What is found of a part of the rows.
struct Finding {
  bool moves_scaling = false;  // the other rows would scale some column otherwise
  bool owns_range = false;     // it alone makes a column vary, or sets most of a min-max scaling
  bool has_far_cells = false;  // beyond the bounds that the other rows set
};

void examine_end(const End& end, const End& opposite, Scale scale, Finding& holder) {
  // Halves, which cannot overflow, of the range with and without the holder.
  const double whole = end.first / 2 + opposite.first / 2;
  const double rest = end.second / 2 + opposite.without(end.holder) / 2;
  holder.owns_range |= (rest == 0 && whole > 0) || (scale == Scale::kMinMax && whole / 2 > rest);
  holder.has_far_cells |= (end.first / 2 - end.second / 2) / kVoidRanges > rest;
}

// A finding for each part that has a size here, and a last one for all the other rows.
std::vector<Finding> examine(const Columns& columns, Indices parts, std::span<const double> sizes,
                             double n_rows, Scale scale) {
  // Means and deviations follow from sums, and so speak for every scaling that is learnt.
  const auto scaler_of = [&](const ColumnStatistics& statistics) {
    return Scaler::of_statistics(statistics, Scale::kStandard, columns.indicators);
  };
  const Scaler shared = scaler_of(columns.whole);
  const Index n_columns = columns.whole.n_columns();
  std::vector<Finding> findings(sizes.size() + 1);
  std::vector<End> tops(n_columns), bottoms(n_columns);
  Index part = 0;
  columns.by_part(parts, [&](const ColumnStatistics& own) {
    for (Index j = 0; j < n_columns; ++j) {
      tops[j].add(part, own.maximum[j]);
      bottoms[j].add(part, -own.minimum[j]);
    }
    if (part < std::ssize(sizes)) {
      // The mean of the other N - n rows differs from that of all by sqrt(n / (N - n) / N).
      const double error = std::sqrt(sizes[part] / std::max(n_rows - sizes[part], 1.0) / n_rows);
      const Scaler others = scaler_of(without(columns.whole, own));
      findings[part].moves_scaling = departs_from(others.scaling(), shared.scaling(), error);
    }
    ++part;
  });
  for (Index j = 0; j < n_columns; ++j) {
    examine_end(tops[j], bottoms[j], scale, findings.at(tops[j].holder));
    examine_end(bottoms[j], tops[j], scale, findings.at(bottoms[j].holder));
  }
  return findings;
}

}  // namespace

bool departs_from(const Scaling& scaling, const Scaling& other, double error) {
  const double chance = kStandardErrors * error;
  // The logarithm of a deviation has a standard error that is smaller than a mean's by sqrt(2).
  const double least_stretch = std::max(std::log(kLeastStretch), chance / std::numbers::sqrt2);
  for (std::size_t j = 0; j < other.spread.size(); ++j) {
    const double shift = scaling.offset[j] / other.spread[j] - other.offset[j] / other.spread[j];
    const double stretch = std::log(scaling.spread[j]) - std::log(other.spread[j]);
    if (std::abs(shift) > std::max(kLeastShift, chance)) return true;
    if (std::abs(stretch) > least_stretch) return true;
  }
  return false;
}

std::vector<bool> folds_apart(const Columns& columns, Indices fold_ids,
                              std::span<const double> weights, Scale scale, bool classifies) {
  const Index n_folds = std::ranges::max(fold_ids) + 1;
  const auto count_by_fold = [&](Indices rows) {
    std::vector<double> counts(n_folds);
    for (Index row : rows) counts[fold_ids[row]] += weights[row] > 0;
    return counts;
  };
  const auto sum = [](const auto& counts) { return std::reduce(counts.begin(), counts.end()); };
  const std::vector<double> sizes = count_by_fold(first_indices(std::ssize(fold_ids)));
  const double n_rows = sum(sizes), least_size = kSmallFold * n_rows;

  // Each fold that is examined is a part, and the others make up one last part.
  const bool some_are_small = std::ranges::min(sizes) < least_size;
  const auto extremes =
      count_by_fold(some_are_small ? columns.extreme_rows() : std::vector<Index>());
  const auto is_examined = [&](Index fold) {
    return sizes[fold] >= least_size || extremes[fold] > 0;
  };
  std::vector<double> part_sizes;
  std::vector<Index> part_of_fold(n_folds), parts(fold_ids.size());
  for (Index fold = 0; fold < n_folds; ++fold) {
    part_of_fold[fold] = std::ssize(part_sizes);
    if (is_examined(fold)) part_sizes.push_back(sizes[fold]);
  }
  for (std::size_t row = 0; row < parts.size(); ++row) {
    const Index fold = fold_ids[row];
    if (weights[row] > 0) parts[row] = is_examined(fold) ? part_of_fold[fold] : part_sizes.size();
  }
  const std::vector<Finding> findings = examine(columns, parts, part_sizes, n_rows, scale);

  std::vector<bool> takes_wild_cells(n_folds), apart(n_folds);
  for (Indices rows : columns.wild_rows) {
    const std::vector<double> held = count_by_fold(rows);
    const double most_held = sum(held) - double(columns.least_wild_rows);
    for (Index fold = 0; fold < n_folds; ++fold) {
      if (held[fold] > 0 && held[fold] > most_held) takes_wild_cells[fold] = true;
    }
  }
  for (Index fold = 0; fold < n_folds; ++fold) {
    const Finding found = is_examined(fold) ? findings[part_of_fold[fold]] : Finding();
    // Under a scaling that learns nothing, statistics that move only show that far cells are many.
    const bool departs = found.moves_scaling && (found.has_far_cells || is_learnt(scale));
    const bool drowns = classifies && sizes[fold] >= kRowsThatDrownFarCells;
    const bool is_far = (found.has_far_cells || takes_wild_cells[fold]) && !drowns;
    apart[fold] = found.owns_range || departs || is_far;
  }
  return apart;
}

}  // namespace fastelm::selection
