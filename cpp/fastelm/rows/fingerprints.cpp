#include "fastelm/rows/fingerprints.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "fastelm/linalg/blas.hpp"
#include "fastelm/rows/columns.hpp"
#include "fastelm/rows/scaler.hpp"
#include "fastelm/runtime/instruction_set.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

// Adding and subtracting this rounds a scaled cell to a multiple of 2^-30, so that 0.1 + 0.2 equals
// 0.3. A larger cell keeps about all its digits.
constexpr double kRounder = 0x1.8p22;
constexpr double kVarianceRounding = 1e-6;  // as a share of the variance
// A task takes this many rows, or of long dense rows this many, which then share a product.
constexpr Index kTaskRows = 256, kLongTaskRows = 16;
constexpr Index kLongRow = 256;

double rounded(double scaled) { return (scaled + kRounder) - kRounder; }

// From U(-1, 1), and the same on every call.
double direction(std::uint64_t key, Index k) {
  return double(std::int64_t(simd::mix(key, k)) >> 40) * 0x1p-23;
}

// A column for each of X's. Those of the `codes` are zero, since each code has its own direction.
Matrix directions_of(Index n_columns, Indices codes) {
  Matrix directions(kPointDimensions, n_columns);
  for (Index j = 0; j < n_columns; ++j) {
    for (Index k = 0; k < kPointDimensions; ++k) directions(k, j) = direction(j, k);
  }
  for (Index j : codes) std::fill_n(directions.column(j), kPointDimensions, 0);
  return directions;
}

struct Field {
  Index first, end;  // of its columns
  bool is_category;
};

// Whether a column is zero or else one positive value, in any unit. Only then does its variance
// reach the bound mean (maximum - mean).
bool is_indicator(const ColumnStatistics& statistics, Index j) {
  const double unit = statistics.maximum[j];
  if (statistics.minimum[j] != 0 || unit == 0) return statistics.minimum[j] == 0;
  const double share = statistics.mean[j] / unit, deviation = statistics.deviation[j] / unit;
  return deviation * deviation >= (1 - kVarianceRounding) * share * (1 - share);
}

std::vector<Field> fields_of(const ColumnStatistics& statistics, Indices overlaps, Indices sources,
                             Indices codes) {
  std::vector<Field> fields;
  for (Index j = 0; j < std::ssize(overlaps); ++j) {
    const bool is_own = j == 0 || sources.empty() || sources[j] != sources[j - 1];
    if (j == 0 || (is_own && overlaps[j] >= fields.back().first)) fields.push_back({j, j, true});
    Field& field = fields.back();
    field.is_category &= overlaps[j] < field.first && is_indicator(statistics, j);
    ++field.end;
  }
  for (Field& field : fields) {
    field.is_category &= field.end - field.first > 1;
    field.is_category |= std::ranges::binary_search(codes, field.first);
  }
  return fields;
}

// A category counts as one column. Were each of K indicators standardised, they would outweigh the
// other columns K times, and the rows of one category would all be near copies.
std::vector<double> spreads_of(const ColumnStatistics& statistics, std::span<const Field> fields,
                               Indices codes) {
  std::vector<double> spread = Scaler::of_statistics(statistics, Scale::kStandard).spread;
  for (const auto [first, end, is_category] : fields) {
    if (!is_category) continue;
    const Index first_indicator = first + std::ranges::binary_search(codes, first);
    const auto unit = [&](Index j) {
      return j >= first_indicator && statistics.maximum[j] > 0 ? statistics.maximum[j] : 1;
    };
    double variance = 0;
    for (Index j = first_indicator; j < end; ++j) {
      variance += std::pow(statistics.deviation[j] / unit(j), 2);
    }
    for (Index j = first; j < end; ++j)
      spread[j] = unit(j) * (variance > 0 ? std::sqrt(variance) : 1);
  }
  return spread;
}

std::vector<Field> joined_if_many(std::span<const Field> fields) {
  const Index count = std::ssize(fields);
  std::vector<Field> joined;
  for (Index f = 0; f < count; ++f) {
    if (f * std::min(count, kMostFields) / count == std::ssize(joined)) {
      joined.push_back(fields[f]);
    } else {
      joined.back() = {joined.back().first, fields[f].end, false};
    }
  }
  return joined;
}

// Both methods add the rows' projections to `points`, and write their `keys`, in which a cell
// counts by its place in its field.
struct Printer {
  const UserMatrix& x;
  std::span<const double> spread;
  std::span<const Field> fields;
  Indices field_of;  // each column
  ConstView directions;

  void cell_by_cell(Indices rows, View points, BasicView<std::uint32_t> keys) const {
    for (Index i = 0; i < points.cols; ++i) {
      std::array<double, kPointDimensions> point{};
      std::array<std::uint64_t, kMostFields> hashes{};
      x.for_entries(rows[i], [&](Index j, double value) {
        const double scaled = value / spread[j];
        for (Index k = 0; k < kPointDimensions; ++k) point[k] += scaled * directions(k, j);
        hashes[field_of[j]] += simd::hash_entry(j - fields[field_of[j]].first, rounded(scaled));
      });
      for (Index k = 0; k < kPointDimensions; ++k) points(k, i) += point[k];
      for (Index f = 0; f < keys.cols; ++f) keys(i, f) = std::uint32_t(hashes[f]);
    }
  }

  void field_by_field(Indices rows, View points, BasicView<std::uint32_t> keys) const {
    for (Index f = 0; f < keys.cols; ++f) {
      const Index first = fields[f].first, count = fields[f].end - first;
      Matrix cells(count, points.cols);
      load_columns(x, rows, first, cells);
      for (Index i = 0; i < cells.cols; ++i) {
        for (Index j = 0; j < count; ++j) cells(j, i) /= spread[first + j];
      }
      blas::gemm(1, directions.columns(first, count), Op::N, cells, Op::N, 1, points);
      for (Index i = 0; i < cells.cols; ++i) {
        std::transform(cells.column(i), cells.column(i) + count, cells.column(i), rounded);
        keys(i, f) = std::uint32_t(catalogue().hash_row64(cells.column(i), count));
      }
    }
  }
};

}  // namespace

std::vector<Index> latest_overlaps(const UserMatrix& x, std::span<const double> weights) {
  std::vector<Index> overlaps(x.n_columns, -1);
  std::vector<Index> open(x.n_columns);  // those not yet known to overlap their neighbours
  std::iota(open.begin(), open.end(), 0);
  for (Index row = 0; row < x.n_rows && !open.empty(); ++row) {
    if (!(weights[row] > 0)) continue;
    if (x.sparse()) {
      Index previous = -1;
      x.for_entries(row, [&](Index j, double value) {
        if (value == 0) return;
        overlaps[j] = std::max(overlaps[j], previous);
        previous = j;
      });
      while (!open.empty() && overlaps[open.back()] == open.back() - 1) open.pop_back();
      continue;
    }
    std::erase_if(open, [&](Index j) {
      if (x.at(row, j) == 0) return false;
      Index previous = j - 1;
      while (previous > overlaps[j] && x.at(row, previous) == 0) --previous;
      overlaps[j] = previous;
      return previous == j - 1;
    });
  }
  return overlaps;
}

Fingerprints fingerprints(Team& team, const UserMatrix& x, Indices rows,
                          const ColumnStatistics& statistics, Indices overlaps, Indices sources,
                          Indices codes) {
  const std::vector<Field> own_fields = fields_of(statistics, overlaps, sources, codes);
  const std::vector<double> spread = spreads_of(statistics, own_fields, codes);
  const std::vector<Field> fields = joined_if_many(own_fields);
  const Index n = std::ssize(rows), n_fields = std::ssize(fields);
  std::vector<Index> field_of;
  for (Index f = 0; f < n_fields; ++f) field_of.resize(fields[f].end, f);
  const Matrix directions = directions_of(x.n_columns, codes);
  const Printer printer{x, spread, fields, field_of, directions};
  std::array<double, kPointDimensions> origin{};  // apart, so a sparse row costs only its cells
  for (Index j = 0; j < x.n_columns; ++j) {
    for (Index k = 0; k < kPointDimensions; ++k) {
      origin[k] += statistics.mean[j] / spread[j] * directions(k, j);
    }
  }
  const bool is_long = !x.sparse() && x.n_columns >= kLongRow;
  Fingerprints result{{kPointDimensions, n}, {n, n_fields}};
  team.for_blocks(n, is_long ? kLongTaskRows : kTaskRows, [&](Index first, Index count) {
    Matrix points = Matrix::zeros(kPointDimensions, count);
    const Indices some = rows.subspan(first, count);
    const auto keys = result.keys.row_range(first, count);
    is_long ? printer.field_by_field(some, points, keys) : printer.cell_by_cell(some, points, keys);
    for (Index i = 0; i < count; ++i) {
      for (Index j : codes) {
        const std::uint64_t key = simd::hash_entry(j, x.at(some[i], j));
        for (Index k = 0; k < kPointDimensions; ++k) points(k, i) += direction(key, k);
      }
      for (Index k = 0; k < kPointDimensions; ++k) {
        result.points(k, first + i) = float(points(k, i) - origin[k]);
      }
      for (Index f = 0; f < n_fields; ++f) {
        keys(i, f) = fields[f].is_category ? keys(i, f) | kCategoryBit : keys(i, f) & ~kCategoryBit;
      }
    }
  });
  return result;
}

}  // namespace fastelm
