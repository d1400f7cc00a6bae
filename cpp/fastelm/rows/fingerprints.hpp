// A small summary of each row, from which related rows can be found without X. Blocks of rows may
// be summarised apart, under one set of column statistics, and their fingerprints put together.
#pragma once

#include "fastelm/rows/statistics.hpp"

namespace fastelm {

inline constexpr Index kPointDimensions = 12;
inline constexpr Index kMostFields = 24;

// For each column, the latest earlier column with which it is ever nonzero in one row, or -1. The
// answer for two blocks of rows is the greater of theirs.
std::vector<Index> latest_overlaps(const UserMatrix& x, std::span<const double> weights);

// A field is what the user would call a column: the columns of X with one source, or neighbours
// that are never nonzero together, as the indicators of a category are. Of more than kMostFields,
// neighbours are joined.
struct Fingerprints {
  // kPointDimensions x N: a random projection of the scaled rows, which about keeps distances.
  BasicMatrix<float> points;
  // N x fields: a hash of each field's cells, rounded to a billionth of their columns' spread.
  BasicMatrix<std::uint32_t> keys;
};

// Set in the keys of a field that holds categories, as indicators or as codes, and in no others.
inline constexpr std::uint32_t kCategoryBit = 1;

// Of some `rows` of a block, given the statistics and the `latest_overlaps` of all the blocks.
// `sources` names the user's column from which each column of X was made. If it is empty, each is
// its own. The columns in `codes` number categories, so any two of their values are as far apart.
Fingerprints fingerprints(Team& team, const UserMatrix& x, Indices rows,
                          const ColumnStatistics& statistics, Indices overlaps, Indices sources,
                          Indices codes = {});

}  // namespace fastelm
