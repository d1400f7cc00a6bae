#include "fastelm/models/guided/inputs/fields.hpp"

#include "fastelm/models/guided/tuning/means.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::means;

// A column's cells in ascending order, with those equal that differ only by rounding.
struct SortedCells {
  SortedCells(const Table& table, const Split& split, Index column, Index n_rows) {
    std::vector<std::pair<double, Index>> cells;
    for (Index i = 0; i < n_rows; ++i) {
      cells.emplace_back(table.x.at(split.rows[i].source, column), split.clusters[i]);
    }
    std::ranges::sort(cells);
    for (const auto& [value, cluster] : cells) {
      values.push_back(value);
      clusters.push_back(cluster);
    }
    tie_roundings(values);
    for (Index i = 1; i < n_rows; ++i) n_distinct += values[i] != values[i - 1];
  }

  // The values of one record alone are left out, since they would give it away.
  Codebook shared(Index column, double least) const {
    Codebook book{column, {}, std::numeric_limits<double>::max()};
    for (std::size_t i = 1; i < values.size(); ++i) {
      if (values[i] != values[i - 1]) {
        book.tolerance =
            std::min(book.tolerance, kTolerance * values[i] - kTolerance * values[i - 1]);
      } else if (clusters[i] != clusters[i - 1] && values[i] >= least &&
                 (book.values.empty() || book.values.back() != values[i])) {
        book.values.push_back(values[i]);
      }
    }
    return book;
  }

  std::vector<double> values;
  std::vector<Index> clusters;
  Index n_distinct = 1;
};

std::vector<Index> recurring_numbers(const Table& table, const Split& split,
                                     const Columns& columns) {
  const Index n_sampled = std::min(split.n_rows(), kSampleRows);
  std::vector<Index> found;
  for (Index j = 0; j < columns.count() && columns.sources[j] < table.x.n_columns; ++j) {
    if (columns.knots(kFewValues, j) == columns.knots(tuning::kKnots - 1, j)) continue;
    const Index n = SortedCells(table, split, columns.sources[j], n_sampled).n_distinct;
    const bool recurs = double(n) < kMostDistinctShare * double(n_sampled) &&
                        n * kLeastRowsPerValue <= split.n_rows();
    if (recurs) found.push_back(columns.sources[j]);
    if (std::ssize(found) > kMostNumbers) return {};
  }
  return found;
}

}  // namespace

std::vector<Field> find_fields(Team& team, const Table& table, const Split& split,
                               const Columns& columns) {
  std::vector<Index> tried = recurring_numbers(table, split, columns);
  tried.insert(tried.begin(), table.codes.begin(), table.codes.end());
  std::vector<Field> fields(tried.size());
  team.parallel_for(std::ssize(tried), [&](Index f) {
    const Index j = tried[f];
    const SortedCells cells(table, split, j, split.n_rows());
    if (table.is_code(j)) {
      const Index n_indicators =
          table.origins.empty() ? 0 : std::ranges::count(table.origins, table.origins[j]) - 1;
      fields[f] = {cells.shared(j, 0), cells.n_distinct > n_indicators ? Field::kManyCategories
                                                                       : Field::kFewCategories};
    } else if (cells.n_distinct > kFewValues &&
               cells.n_distinct * kLeastRowsPerValue <= split.n_rows()) {
      fields[f] = {cells.shared(j, std::numeric_limits<double>::lowest()), Field::kNumber};
    }
  });
  std::erase_if(fields, [](const Field& field) { return field.book.size() < 2; });
  return fields;
}

}  // namespace fastelm::guided
