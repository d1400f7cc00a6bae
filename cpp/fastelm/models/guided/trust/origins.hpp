// The user's columns, each of which is one or more neighbouring columns of X.
#pragma once

#include "fastelm/features/user_matrix.hpp"

namespace fastelm::guided {

// Where each origin's columns begin, and the last one's end. Without `origins`, each is its own.
std::vector<Index> origin_starts(Indices origins, Index n_columns);

// Most of a sparse column, or of a rare flag, says nothing new. Whoever samples it needs the rest.
struct Variety {
  bool has_usual = false;             // whether over half of the rows have the same cells
  std::vector<std::int32_t> unusual;  // if so the others, by their ascending places in `rows`

  bool varies() const { return !has_usual || !unusual.empty(); }
  bool is_usual(Index place) const {
    return has_usual && !std::ranges::binary_search(unusual, place);
  }
  // The places of all that are not usual, among so many rows.
  std::vector<Index> others(Index n_rows) const {
    return has_usual ? std::vector<Index>(unusual.begin(), unusual.end()) : first_indices(n_rows);
  }
};

// Of each origin, in the given rows of X. The time follows the stored entries.
std::vector<Variety> varieties(const UserMatrix& x, Indices starts, Indices rows);

}  // namespace fastelm::guided
