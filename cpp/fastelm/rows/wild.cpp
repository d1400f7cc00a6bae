#include "fastelm/rows/wild.hpp"

#include <cmath>
#include <optional>

#include "fastelm/rows/cells.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

// Up to four cells may be wild if that is at most a twentieth of the column.
constexpr Index kAlwaysFew = 2, kOftenFew = 4, kRowsForEachFew = 20;
// Hill's estimator takes this many of the outermost tame cells. A tail of Pareto's law then makes a
// step of kUnlikelySteps times the estimate in one column of 200, and lighter tails more seldom.
constexpr Index kTailCells = 20;
constexpr double kUnlikelySteps = 6;
// Where most cells are equal, as a pixel at an image's edge is mostly blank, the few others say
// little of how far the column reaches. A wild cell is then this many times as far out as they.
constexpr double kStepFromSparse = 50;
// A column in which fewer cells than this differ from the median has no range to speak of.
constexpr Index kLeastVaried = 5;
// Nor has one whose cells differ only by this share of their size, as 0.3 does from 0.1 + 0.2.
constexpr double kRounding = 64 * kEpsilon;
// So many random rows show the middle half of a column, which wild cells lie far outside.
constexpr Index kProbedRows = 128;
// Each step outward from there may go six times as far, so these cover all but the heaviest tails.
constexpr int kMostSteps = 6;

// A column's cells by rank. The implicit zeros of a sparse column take no room.
class Ranked {
 public:
  Ranked(std::vector<double> cells, Index n_zeros) : cells_(std::move(cells)), n_zeros_(n_zeros) {
    std::ranges::sort(cells_);
    n_negative_ = std::ranges::lower_bound(cells_, 0.0) - cells_.begin();
  }

  Index size() const { return std::ssize(cells_) + n_zeros_; }
  double operator[](Index rank) const {
    if (rank < n_negative_) return cells_[rank];
    return rank < n_negative_ + n_zeros_ ? 0 : cells_[rank - n_zeros_];
  }

 private:
  std::vector<double> cells_;
  Index n_zeros_, n_negative_ = 0;
};

// One side of a column: its cells from the outermost inward, signed so that they descend, and
// halved so that no difference overflows.
struct Side {
  const Ranked& cells;
  bool upper;

  double operator[](Index depth) const {
    return upper ? cells[cells.size() - 1 - depth] / 2 : -cells[depth] / 2;
  }
};

// Whether the tame cells, which run from depth `first` to `last`, give no reason to expect the cell
// just outside them.
bool is_unexpected(const Side& side, Index first, Index last) {
  const double median = side[(first + last) / 2];
  if (side[first + kLeastVaried - 1] <= median) return side[last - kLeastVaried + 1] < median;
  const auto log_distance = [&](Index depth) { return std::log(side[depth] - median); };
  const double step = log_distance(first - 1) - log_distance(first);
  const Index quarter = (last - first) / 4;
  if (side[first + quarter] <= median && step < std::log(kStepFromSparse)) return false;
  Index count = std::min(kTailCells, quarter);
  while (side[first + count] <= median) --count;
  double hill = 0;
  for (Index k = 0; k < count; ++k) {
    hill += (log_distance(first + k) - log_distance(first + count)) / double(count);
  }
  return step > kUnlikelySteps * hill;
}

struct Limits {
  Index scattered, one_value;

  Limits(Index n_rows, WildShares shares)
      : scattered(std::max(std::clamp(n_rows / kRowsForEachFew, kAlwaysFew, kOftenFew),
                           Index(shares.scattered * double(n_rows)))),
        one_value(std::max(scattered, Index(shares.one_value * double(n_rows)))) {}
};

// How many cells of a side are wild, if `n_opposite` of the other side are. The innermost void
// that qualifies decides.
Index count_wild(const Side& side, Index n_opposite, Limits limits) {
  const Index last = side.cells.size() - 1 - n_opposite;
  const double middle = side[side.cells.size() / 2];
  Index n_wild = 0;
  for (Index count = 1; count <= limits.one_value && side[count - 1] > middle; ++count) {
    const bool are_few = count <= limits.scattered || side[limits.scattered] == side[count - 1];
    const double range = side[count] - side[last];
    const bool varies = range > kRounding * std::abs(side[count]);
    if (are_few && varies && (side[count - 1] - side[count]) / kVoidRanges > range &&
        is_unexpected(side, count, last)) {
      n_wild = count;
    }
  }
  return n_wild;
}

std::optional<WildColumn> examine(Index column, const Ranked& cells, WildShares shares) {
  const Index n = cells.size();
  const Limits limits(n, shares);
  // Each side is judged against the range that the other leaves. At first the lower is given the
  // benefit of the doubt, so that wild cells on both sides do not hide each other.
  Index n_below = limits.one_value, n_above = 0;
  for (int round = 0; round < 2; ++round) {
    n_above = count_wild({cells, true}, n_below, limits);
    n_below = count_wild({cells, false}, n_above, limits);
  }
  if (n_below + n_above == 0) return {};
  const Index last = n - 1 - n_above;
  const double median = cells[(n_below + last) / 2] / 2 + cells[(n_below + last + 1) / 2] / 2;
  return WildColumn{column, cells[n_below], cells[last], median, n_below, n_above};
}

// Whether a few steps lead from the tame value `start` to an `end` of the column without crossing a
// void. `anchor` is a tame value on the other side. This costs far less than sorting the cells.
bool leads_to(double end, std::span<const double> cells, double anchor, double start) {
  const double sign = end < anchor ? -1 : 1;
  double range = std::abs(start - anchor);
  for (int step = 0; step < kMostSteps; ++step) {
    const double reach = (1 + kVoidRanges) * range;
    if (sign * (end - anchor) <= reach) return std::isfinite(reach);
    for (const double cell : cells) {
      if (const double d = sign * (cell - anchor); d <= reach) range = std::max(range, d);
    }
  }
  return false;
}

// The cells of a dense column, unless a few of its rows already show that none can be wild.
std::vector<double> suspect_cells(const UserMatrix& x, Indices rows, Index j, double minimum,
                                  double maximum) {
  const auto cell = [&](Index row) { return x.at(row, j); };
  const Index n = std::ssize(rows), n_probed = std::min(n, kProbedRows);
  std::vector<double> cells(n_probed);
  for (Index k = 0; k < n_probed; ++k) {
    cells[k] = cell(rows[n > n_probed ? simd::mix(0, k) % n : k]);
  }
  std::ranges::sort(cells);
  // These lie within the middle half of the whole column, but for an unlikely draw.
  const double lower = cells[n_probed * 3 / 10], upper = cells[n_probed * 7 / 10];
  const double reach = kVoidRanges * (upper - lower);
  if (minimum >= lower - reach && maximum <= upper + reach) return {};
  cells.resize(n);
  std::ranges::transform(rows, cells.begin(), cell);
  // Two values leave the tame cells no range, and sorting many indicators would be slow.
  if (std::ranges::all_of(cells, [&](double v) { return v == minimum || v == maximum; })) return {};
  if (leads_to(maximum, cells, lower, upper) && leads_to(minimum, cells, upper, lower)) return {};
  return cells;
}

}  // namespace

std::vector<WildColumn> wild_columns(Team& team, const UserMatrix& x,
                                     std::span<const double> weights,
                                     std::span<const double> minimum,
                                     std::span<const double> maximum, WildShares shares) {
  const std::vector<Index> rows = weights.empty() ? first_indices(x.n_rows) : present_rows(weights);
  const Index n = std::ssize(rows);
  if (n < kLeastRowsForWild) return {};

  const CellsByColumn stored(x, rows);
  std::vector<WildColumn> found(x.n_columns, {-1, 0, 0, 0, 0, 0});
  team.for_blocks(x.n_columns, x.sparse() ? 1024 : 1, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      std::vector<double> cells =
          x.sparse() ? stored.values(j) : suspect_cells(x, rows, j, minimum[j], maximum[j]);
      const Index n_zeros = n - std::ssize(cells);
      if (std::ssize(cells) < kLeastVaried) continue;
      found[j] = examine(j, Ranked(std::move(cells), n_zeros), shares).value_or(found[j]);
    }
  });
  std::erase_if(found, [](const WildColumn& each) { return each.column < 0; });
  return found;
}

}  // namespace fastelm
