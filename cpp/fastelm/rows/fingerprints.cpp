#include "fastelm/rows/fingerprints.hpp"

#include <array>

#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

using Point = std::array<double, kPointDimensions>;

// Adding and subtracting this rounds a scaled cell to a multiple of 2^-30, so that 0.1 + 0.2 equals
// 0.3. A larger cell keeps about all its digits.
constexpr double kRounder = 0x1.8p22;
constexpr Index kTaskRows = 256;

// Entries from U(-1, 1), the same on every call.
std::array<float, kPointDimensions> direction(Index column) {
  std::array<float, kPointDimensions> entries;
  for (Index k = 0; k < kPointDimensions; ++k) {
    entries[k] = float(std::int64_t(simd::mix(column, k)) >> 40) * 0x1p-23f;
  }
  return entries;
}

}  // namespace

std::vector<Index> latest_overlaps(const UserMatrix& x, std::span<const double> weights) {
  std::vector<Index> overlaps(x.n_columns, -1);
  Index settled = 1;  // the columns before this overlap their neighbours
  for (Index row = 0; row < x.n_rows && settled < x.n_columns; ++row) {
    if (!(weights[row] > 0)) continue;
    Index previous = -1;
    x.for_entries(row, [&](Index j, double value) {
      if (value == 0) return;
      overlaps[j] = std::max(overlaps[j], previous);
      previous = j;
    });
    while (settled < x.n_columns && overlaps[settled] == settled - 1) ++settled;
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
  std::vector<std::array<float, kPointDimensions>> directions(x.n_columns);
  Point origin{};  // subtracted last, so that a sparse row costs only its stored cells
  for (Index j = 0; j < x.n_columns; ++j) {
    directions[j] = direction(j);
    for (Index k = 0; k < kPointDimensions; ++k) {
      origin[k] += offset[j] / spread[j] * directions[j][k];
    }
  }
  const Index n = std::ssize(rows);
  Fingerprints result{{kPointDimensions, n}, {n, fields.back() + 1}};
  team.for_blocks(n, kTaskRows, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      Point point{};
      std::array<std::uint64_t, kMostFields> hashes{};
      x.for_entries(rows[i], [&](Index j, double value) {
        const double scaled = value / spread[j];
        for (Index k = 0; k < kPointDimensions; ++k) point[k] += scaled * directions[j][k];
        hashes[fields[j]] += simd::hash_entry(j, (scaled + kRounder) - kRounder);
      });
      for (Index k = 0; k < kPointDimensions; ++k) {
        result.points(k, i) = float(point[k] - origin[k]);
      }
      for (Index f = 0; f < result.keys.cols; ++f) result.keys(i, f) = std::uint32_t(hashes[f]);
    }
  });
  return result;
}

}  // namespace fastelm
