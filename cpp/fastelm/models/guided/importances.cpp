#include "fastelm/models/guided/importances.hpp"

namespace fastelm::guided {

std::vector<double> importances(const Data& data, std::span<const Trial> trials, Random) {
  const Index d = data.table.x.n_columns;
  std::vector<double> result(d);
  const Trial& trial = trials[0];
  std::vector<Index> rows;
  for (const Row& row : trial.held_out()) rows.push_back(row.source);
  rows.resize(std::min<Index>(std::ssize(rows), d > 100 ? 2 : 64));
  Matrix x(d, std::ssize(rows));
  data.table.x.load(rows, x);
  for (Index first = 0, end = 0; first < d; first = end) {
    while (end < d && data.table.origin(end) == data.table.origin(first)) ++end;
    Matrix moved = copy_of(x);
    for (Index i = 0; i < x.cols; ++i) {
      std::copy_n(&x(first, (i + 1) % x.cols), end - first, &moved(first, i));
    }
    Matrix change = predict(data.team, trial.model, UserMatrix::of(moved).transposed());
    add_scaled(-1, trial.outputs.columns(0, x.cols), change);
    const double largest = max_abs(trial.outputs);
    if (largest > 0) scale(change, 1 / largest);
    result[first] = sum_squares(change);
  }
  return result;
}

Footprint importances_footprint(const Shape&) { return {}; }

}  // namespace fastelm::guided
