#include "fastelm/solver/held/woodbury/merged.hpp"

namespace fastelm::solver {

Merged::Merged(const Problem& original, DistinctRows distinct)
    : problem(original), rows(std::move(distinct.rows)), group(std::move(distinct.group)) {
  const ConstView t = problem.t;
  std::vector<Index> copies(rows.size()), inside(rows.size()), place(rows.size());
  targets = Matrix::zeros(std::ssize(rows), t.cols);
  for (Index g : group) {
    if (g >= 0) ++copies[g];
  }
  for (Index i = 0; i < t.rows; ++i) {
    if (group[i] < 0) continue;
    add_scaled(1 / double(copies[group[i]]), t.row_range(i, 1), targets.row_range(group[i], 1));
  }
  for (Index k = 0; k < problem.folds.count(); ++k) {
    MergedFold& fold = folds.emplace_back();
    for (Index i : problem.folds.of(k)) {
      if (group[i] >= 0 && inside[group[i]]++ == 0) fold.groups.push_back(group[i]);
    }
    const auto shared = std::stable_partition(fold.groups.begin(), fold.groups.end(),
                                              [&](Index g) { return inside[g] == copies[g]; });
    fold.unknown = shared - fold.groups.begin();
    fold.known_errors = Matrix::zeros(fold.groups.end() - shared, t.cols);
    for (Index p = 0; p < std::ssize(fold.groups); ++p) place[fold.groups[p]] = p;
    for (Index i : problem.folds.of(k)) {
      const Index g = group[i];
      fold.places.push_back(g < 0 ? -1 : place[g]);
      if (g < 0 || place[g] < fold.unknown) continue;
      for (Index j = 0; j < t.cols; ++j) {
        fold.known_errors(place[g] - fold.unknown, j) +=
            (t(i, j) - targets(g, j)) / double(copies[g] - inside[g]);
      }
    }
    for (Index g : fold.groups) inside[g] = 0;
  }
}

}  // namespace fastelm::solver
