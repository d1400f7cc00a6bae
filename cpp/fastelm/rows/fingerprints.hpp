// A small summary of each row, from which related rows can be found without X. Blocks of rows may
// be summarised apart, under one set of column statistics, and their fingerprints put together.
#pragma once

#include "fastelm/features/user_matrix.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

inline constexpr Index kPointDimensions = 12;
inline constexpr Index kMostFields = 24;

// For each column, the latest earlier column with which it is ever nonzero in one row, or -1. The
// answer for two blocks of rows is the greater of theirs.
std::vector<Index> latest_overlaps(const UserMatrix& x, std::span<const double> weights);

// A field is what the user would call a column: the columns of X with one `source`, or neighbours
// that are never nonzero together, as the indicators of a category are. Of more than kMostFields,
// neighbours are joined. Returns each column's field, from 0.
std::vector<Index> fields_of(Indices overlaps, Indices sources);

struct Fingerprints {
  // kPointDimensions x N: a random projection of the scaled rows, which about keeps distances.
  BasicMatrix<float> points;
  // N x fields: a hash of each field's cells, rounded to a billionth of their columns' spread.
  BasicMatrix<std::uint32_t> keys;
};

// Of some `rows`, under the scaling (x - offset) / spread.
Fingerprints fingerprints(Team& team, const UserMatrix& x, Indices rows,
                          std::span<const double> offset, std::span<const double> spread,
                          Indices fields);

}  // namespace fastelm
