#include "fastelm/models/guided/trust/moments.hpp"

#include <array>

#include "fastelm/models/guided/tuning/explanations.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::background;

// Of three columns. A last column of ones stands in for the third of a pair.
struct Moment {
  std::array<Index, 3> columns;
  double emphasis, excess = 0;  // that of the sum over the rows

  double of(const double* row) const { return row[columns[0]] * row[columns[1]] * row[columns[2]]; }
};

Matrix with_ones(ConstView rows) {
  Matrix result(rows.rows + 1, rows.cols);
  fill(result, 1);
  copy(rows, result.row_range(0, rows.rows));
  return result;
}

// But for those of a single column, which no exchange moves.
std::vector<Moment> all_moments(std::span<const double> emphasis) {
  const Index d = std::ssize(emphasis);
  std::vector<Moment> moments;
  for (Index i = 0; i < d; ++i) {
    for (Index j = i; j < d; ++j) {
      for (Index k = j; k <= d; ++k) {
        const double third = k < d ? kEmphasisOfThree * emphasis[k] : 1;
        if (i < j || (j < k && k < d))
          moments.push_back({{i, j, k}, emphasis[i] * emphasis[j] * third});
      }
    }
  }
  return moments;
}

}  // namespace

void match_moments(ConstView scores, ConstView sample, std::span<const double> weights,
                   std::span<const double> emphasis, Random random,
                   const std::function<void(Index, Index, Index)>& exchange) {
  const Index d = scores.rows, n = scores.cols;
  Matrix rows = with_ones(scores);
  const Matrix sampled = with_ones(transposed(sample));
  std::vector<Moment> moments = all_moments(emphasis);
  for (Index r = 0; r < n; ++r) {
    for (Moment& moment : moments) moment.excess += moment.of(rows.column(r));
  }
  for (Index i = 0; i < sampled.cols; ++i) {
    const double weight = double(n) * weights[i];
    for (Moment& moment : moments) moment.excess -= weight * moment.of(sampled.column(i));
  }
  std::vector<std::vector<Moment*>> touched(d);
  for (Moment& moment : moments) {
    for (Index j = 0; j < d; ++j) {
      if (std::ranges::count(moment.columns, j) > 0) touched[j].push_back(&moment);
    }
  }

  std::vector<double> changes;
  for (Index k = 0; k < kExchangesPerCell * d * n; ++k) {
    const Index j = k % d, a = random.below(n), b = random.below(n);
    double *first = rows.column(a), *second = rows.column(b), growth = 0;
    if (first[j] == second[j]) continue;
    changes.clear();
    for (const Moment* moment : touched[j])
      changes.push_back(-moment->of(first) - moment->of(second));
    std::swap(first[j], second[j]);
    for (std::size_t m = 0; m < changes.size(); ++m) {
      const Moment& moment = *touched[j][m];
      changes[m] += moment.of(first) + moment.of(second);
      growth += moment.emphasis * changes[m] * (2 * moment.excess + changes[m]);
    }
    if (growth > -kLeastGain) {
      std::swap(first[j], second[j]);
      continue;
    }
    for (std::size_t m = 0; m < changes.size(); ++m) touched[j][m]->excess += changes[m];
    exchange(j, a, b);
  }
}

}  // namespace fastelm::guided
