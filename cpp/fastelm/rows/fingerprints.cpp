#include "fastelm/rows/fingerprints.hpp"

#include <array>
#include <numeric>

#include "fastelm/linalg/blas.hpp"
#include "fastelm/rows/columns.hpp"
#include "fastelm/runtime/instruction_set.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

// Adding and subtracting this rounds a scaled cell to a multiple of 2^-30, so that 0.1 + 0.2 equals
// 0.3. A larger cell keeps about all its digits.
constexpr double kRounder = 0x1.8p22;
// A task takes this many rows, or of long dense rows this many, which then share a product.
constexpr Index kTaskRows = 256, kLongTaskRows = 16;
constexpr Index kLongRow = 256;

double rounded(double scaled) { return (scaled + kRounder) - kRounder; }

// A column for each of X's, with entries from U(-1, 1) that are the same on every call.
Matrix directions_of(Index n_columns) {
  Matrix directions(kPointDimensions, n_columns);
  for (Index j = 0; j < n_columns; ++j) {
    for (Index k = 0; k < kPointDimensions; ++k) {
      directions(k, j) = double(std::int64_t(simd::mix(j, k)) >> 40) * 0x1p-23;
    }
  }
  return directions;
}

// Both methods add the rows' projections to `points`, and write their `keys`, in which a cell
// counts by its place in its field.
struct Printer {
  const UserMatrix& x;
  std::span<const double> spread;
  Indices fields, starts;  // each column's field; each field's first column, and the end
  ConstView directions;

  void cell_by_cell(Indices rows, View points, BasicView<std::uint32_t> keys) const {
    for (Index i = 0; i < points.cols; ++i) {
      std::array<double, kPointDimensions> point{};
      std::array<std::uint64_t, kMostFields> hashes{};
      x.for_entries(rows[i], [&](Index j, double value) {
        const double scaled = value / spread[j];
        for (Index k = 0; k < kPointDimensions; ++k) point[k] += scaled * directions(k, j);
        hashes[fields[j]] += simd::hash_entry(j - starts[fields[j]], rounded(scaled));
      });
      for (Index k = 0; k < kPointDimensions; ++k) points(k, i) += point[k];
      for (Index f = 0; f < keys.cols; ++f) keys(i, f) = std::uint32_t(hashes[f]);
    }
  }

  void field_by_field(Indices rows, View points, BasicView<std::uint32_t> keys) const {
    for (Index f = 0; f < keys.cols; ++f) {
      const Index first = starts[f], count = starts[f + 1] - first;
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

std::vector<Index> fields_of(Indices overlaps, Indices sources) {
  std::vector<Index> fields(overlaps.size());
  Index start = 0;
  for (Index j = 1; j < std::ssize(fields); ++j) {
    const bool is_new = sources[j] != sources[j - 1] && overlaps[j] >= start;
    fields[j] = fields[j - 1] + is_new;
    if (is_new) start = j;
  }
  if (const Index count = fields.back() + 1; count > kMostFields) {
    for (Index& field : fields) field = field * kMostFields / count;
  }
  return fields;
}

Fingerprints fingerprints(Team& team, const UserMatrix& x, Indices rows,
                          std::span<const double> offset, std::span<const double> spread,
                          Indices fields) {
  const Index n = std::ssize(rows), n_fields = fields.back() + 1;
  std::vector<Index> starts;
  for (Index f = 0; f <= n_fields; ++f) {
    starts.push_back(std::ranges::lower_bound(fields, f) - fields.begin());
  }
  const Matrix directions = directions_of(x.n_columns);
  const Printer printer{x, spread, fields, starts, directions};
  std::array<double, kPointDimensions> origin{};  // apart, so a sparse row costs only its cells
  for (Index j = 0; j < x.n_columns; ++j) {
    for (Index k = 0; k < kPointDimensions; ++k) {
      origin[k] += offset[j] / spread[j] * directions(k, j);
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
      for (Index k = 0; k < kPointDimensions; ++k) {
        result.points(k, first + i) = float(points(k, i) - origin[k]);
      }
    }
  });
  return result;
}

}  // namespace fastelm
