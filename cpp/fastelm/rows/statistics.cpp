// The corrected two-pass algorithm (Chan, Golub and LeVeque, 1983): with z = x - c for a rough mean
// c, the mean is c + E[z] and the variance E[z^2] - E[z]^2. The second pass measures each column
// in a power of two near its largest entry, so that no square overflows or underflows.
#include "fastelm/rows/statistics.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/linalg/svd.hpp"
#include "fastelm/rows/ranks.hpp"

namespace fastelm {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// The rows are cut into chunks that are long enough to be worth a task, and so few that their
// tallies take little memory.
constexpr Index kLeastRows = 512, kMostChunks = 256, kMostTallies = 1 << 20;

// What a chunk of rows adds to each column. A sparse X's implicit zeros are in none of them.
struct Tally {
  explicit Tally(Index d)
      : low(d, kInfinity), high(d, -kInfinity), sum(d), squares(d), stored(d), nonzero(d) {}
  std::vector<double> low, high, sum, squares, stored, nonzero;

  void add(const Tally& other) {
    for (std::size_t j = 0; j < low.size(); ++j) {
      low[j] = std::min(low[j], other.low[j]);
      high[j] = std::max(high[j], other.high[j]);
      sum[j] += other.sum[j];
      squares[j] += other.squares[j];
      stored[j] += other.stored[j];
      nonzero[j] += other.nonzero[j];
    }
  }
};

// Calls count(tally, row, the row's share of the weight) for every row that has some.
template <class Count>
Tally tally_rows(Team& team, Index d, std::span<const double> weights, double total,
                 const Count& count) {
  const Index n_rows = std::ssize(weights);
  const Index n_chunks =
      std::max<Index>(std::min({n_rows / kLeastRows, kMostChunks, kMostTallies / d}), 1);
  std::vector<Tally> chunks(n_chunks, Tally(0));
  team.parallel_for(n_chunks, [&](Index k) {
    chunks[k] = Tally(d);
    for (Index row = k * n_rows / n_chunks; row < (k + 1) * n_rows / n_chunks; ++row) {
      if (weights[row] > 0) count(chunks[k], row, weights[row] / total);
    }
  });
  for (Index k = 1; k < n_chunks; ++k) chunks[0].add(chunks[k]);
  return std::move(chunks[0]);
}

}  // namespace

ColumnStatistics column_statistics(Team& team, const UserMatrix& features,
                                   std::span<const double> weights) {
  const Index d = features.n_columns;
  const auto n_counted = std::ranges::count_if(weights, [](double w) { return w > 0; });
  if (n_counted == 0) throw std::invalid_argument("every row has a weight of zero");
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const Tally rough =
      tally_rows(team, d, weights, total, [&](Tally& tally, Index row, double share) {
        double *low = tally.low.data(), *high = tally.high.data(), *sum = tally.sum.data();
        double* nonzero = tally.nonzero.data();
        features.for_entries(row, [=](Index j, double x) {
          low[j] = x < low[j] ? x : low[j];
          high[j] = x > high[j] ? x : high[j];
          sum[j] += share * x;
          nonzero[j] += x != 0 ? share : 0;
        });
        if (features.sparse()) {
          features.for_entries(row, [&](Index j, double x) { tally.stored[j] += x != 0; });
        }
      });

  std::vector<double> mean(d), deviation(d), low(d), high(d);
  std::vector<double> units(d), centres(d), share_of_zeros(d);
  for (Index j = 0; j < d; ++j) {
    const bool has_zeros = features.sparse() && rough.stored[j] < double(n_counted);
    share_of_zeros[j] = has_zeros ? std::max(1 - rough.nonzero[j], 0.0) : 0;
    low[j] = has_zeros ? std::min(rough.low[j], 0.0) : rough.low[j];
    high[j] = has_zeros ? std::max(rough.high[j], 0.0) : rough.high[j];
    units[j] = unit_scale(std::max(-low[j], high[j]));
    centres[j] = std::min(std::max(rough.sum[j], low[j]), high[j]) * units[j];
  }

  const Tally fine =
      tally_rows(team, d, weights, total, [&](Tally& tally, Index row, double share) {
        double *sum = tally.sum.data(), *squares = tally.squares.data();
        const auto add = [=, unit = units.data(), centre = centres.data()](Index j, double x) {
          const double z = x * unit[j] - centre[j];
          sum[j] += share * z;
          squares[j] += share * z * z;
        };
        if (!features.sparse()) return features.for_entries(row, add);
        features.for_entries(row, [&](Index j, double x) {
          if (x != 0) add(j, x);  // a stored zero counts with the implicit ones
        });
      });
  for (Index j = 0; j < d; ++j) {
    const double drift = fine.sum[j] - share_of_zeros[j] * centres[j];
    const double squares = fine.squares[j] + share_of_zeros[j] * centres[j] * centres[j];
    mean[j] = (centres[j] + drift) / units[j];
    deviation[j] = std::sqrt(std::max(squares - drift * drift, 0.0)) / units[j];
  }
  return {mean, deviation, low, high, rough.nonzero, total};
}

ColumnStatistics merged(ColumnStatistics a, const ColumnStatistics& b) {
  const double weight = a.weight + b.weight, p = a.weight / weight, q = b.weight / weight;
  for (Index j = 0; j < a.n_columns(); ++j) {
    const double step = b.mean[j] - a.mean[j];
    const double within = std::hypot(std::sqrt(p) * a.deviation[j], std::sqrt(q) * b.deviation[j]);
    a.mean[j] += q * step;
    a.deviation[j] = std::hypot(within, std::sqrt(p * q) * step);
    a.minimum[j] = std::min(a.minimum[j], b.minimum[j]);
    a.maximum[j] = std::max(a.maximum[j], b.maximum[j]);
    a.nonzero[j] = p * a.nonzero[j] + q * b.nonzero[j];
  }
  a.weight = weight;
  return a;
}

// The equations of `merged`, solved for one of its arguments, in units of the whole's deviation.
ColumnStatistics without(ColumnStatistics whole, const ColumnStatistics& part) {
  const double weight = std::max(whole.weight - part.weight, kDoubleRounding * whole.weight);
  const double removed = part.weight / whole.weight, kept = weight / whole.weight;
  for (Index j = 0; j < whole.n_columns(); ++j) {
    const double unit = whole.deviation[j] > 0 ? whole.deviation[j] : 1;
    const double step = (whole.mean[j] - part.mean[j]) / unit;
    const double squares = std::pow(whole.deviation[j] / unit, 2) -
                           removed * (std::pow(part.deviation[j] / unit, 2) + step * step / kept);
    whole.mean[j] += removed / kept * step * unit;
    whole.deviation[j] = unit * std::sqrt(std::max(squares / kept, 0.0));
    whole.nonzero[j] = std::max(whole.nonzero[j] - removed * part.nonzero[j], 0.0) / kept;
  }
  whole.weight = weight;
  return whole;
}

}  // namespace fastelm
