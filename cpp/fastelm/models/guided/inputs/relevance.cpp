#include "fastelm/models/guided/inputs/relevance.hpp"

#include <array>

#include "fastelm/models/guided/tuning/inputs.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::relevance;

using Powers = std::array<double, 2>;  // of a value's place, and of that place's square

struct UsualValues {
  double low = 0, high = 0;

  // From -1 to 1. Where nearly all the values are one, it says on which side of that x lies.
  double place(double x) const {
    if (low == high) return (x > high) - (x < low);
    return (std::clamp(x, low, high) / 2 - low / 2) / (high / 4 - low / 4) - 1;
  }

  // Less those of zero, so that a sparse row adds nothing for the cells that it lacks.
  Powers powers(double x) const {
    const double own = place(x), zero = place(0);
    return {own - zero, own * own - zero * zero};
  }
};

std::vector<UsualValues> usual_values(const WidenedTable& table, std::span<const Row> rows) {
  const Index n = std::min(std::ssize(rows), kSampleRows), tail = Index(kTailShare * double(n));
  std::vector<std::vector<double>> nonzero(table.n_inputs());
  for (const Row& row : rows.first(n)) {
    table.for_inputs(row.source, [&](Index j, double value) {
      if (value != 0) nonzero[j].push_back(value);
    });
  }
  std::vector<UsualValues> usual(nonzero.size());
  for (std::size_t j = 0; j < usual.size(); ++j) {
    std::vector<double> values = std::move(nonzero[j]);
    if (std::ssize(values) <= tail) continue;
    values.resize(n, 0);
    std::ranges::sort(values);
    usual[j] = {values[tail], values[n - 1 - tail]};
  }
  return usual;
}

}  // namespace

std::vector<double> relevance(const WidenedTable& table, std::span<const Row> rows) {
  const StandardTargets targets = standard_targets(table, rows);
  const std::vector<UsualValues> usual = usual_values(table, rows);
  const Index d = table.n_inputs(), n = std::ssize(rows);
  const auto for_powers = [&](Index i, const auto& visit) {
    table.for_inputs(rows[i].source, [&](Index j, double value) {
      if (value == 0) return;
      const Powers powers = usual[j].powers(value);
      for (int p = 0; p < 2; ++p) visit(j, p, powers[p]);
    });
  };
  std::vector<Powers> sums(d), squares(d), explained(d);
  for (Index i = 0; i < n; ++i) {
    for_powers(i, [&](Index j, int p, double value) {
      sums[j][p] += targets.weights[i] * value;
      squares[j][p] += targets.weights[i] * value * value;
    });
  }
  for (Index k = 0; k < targets.values.rows; ++k) {
    std::vector<Powers> products(d);
    double mean = 0;
    for (Index i = 0; i < n; ++i) {
      const double target = targets.weights[i] * targets.values(k, i);
      mean += target / double(n);
      // A row is in one class only, so all the classes together take one pass.
      if (target != 0)
        for_powers(i, [&](Index j, int p, double value) { products[j][p] += target * value; });
    }
    for (Index j = 0; j < d; ++j) {
      for (int p = 0; p < 2; ++p)
        explained[j][p] += std::pow(products[j][p] - mean * sums[j][p], 2);
    }
  }
  std::vector<double> result(d);
  for (Index j = 0; j < d; ++j) {
    for (int p = 0; p < 2; ++p) {
      const double scatter = squares[j][p] - sums[j][p] * sums[j][p] / double(n);
      if (scatter <= kLeastScatter * squares[j][p]) continue;
      result[j] = std::max(result[j], (p == 0 ? 1 : kCreditOfSquare) * explained[j][p] / scatter);
    }
  }
  // Columns that are equally relevant but for rounding keep their order.
  for (double& each : result) each = float(each);
  return result;
}

}  // namespace fastelm::guided
