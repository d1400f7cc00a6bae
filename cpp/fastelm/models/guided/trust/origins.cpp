#include "fastelm/models/guided/trust/origins.hpp"

#include "fastelm/simd/hash.hpp"

namespace fastelm::guided {
namespace {

// One row's hash for each origin, which is zero if all its cells are.
class RowHashes {
 public:
  RowHashes(const UserMatrix& x, Indices starts) : x_(x), hashes_(starts.size() - 1) {
    for (std::size_t o = 0; o < hashes_.size(); ++o) origin_of_.resize(starts[o + 1], Index(o));
  }

  // Returns the origins that are not zero.
  Indices load(Index row) {
    for (Index o : filled_) hashes_[o] = 0;
    filled_.clear();
    x_.for_entries(row, [&](Index j, double value) {
      if (value == 0) return;
      if (hashes_[origin_of_[j]] == 0) filled_.push_back(origin_of_[j]);
      hashes_[origin_of_[j]] += simd::hash_entry(j, value);
    });
    return filled_;
  }

  std::uint64_t operator[](Index origin) const { return hashes_[origin]; }

 private:
  const UserMatrix& x_;
  std::vector<std::uint64_t> hashes_;
  std::vector<Index> origin_of_, filled_;
};

// Boyer and Moore's vote. If any hash has a majority, it ends as the leader.
struct Vote {
  std::uint64_t leader = 0;
  Index lead = 0, n_cast = 0;

  void cast(std::uint64_t hash) {
    if (lead == 0) leader = hash;
    lead += hash == leader ? 1 : -1;
    ++n_cast;
  }
};

}  // namespace

std::vector<Index> origin_starts(Indices origins, Index n_columns) {
  std::vector<Index> starts;
  for (Index j = 0; j < n_columns; ++j) {
    if (origins.empty() || j == 0 || origins[j] != origins[j - 1]) starts.push_back(j);
  }
  starts.push_back(n_columns);
  return starts;
}

std::vector<Variety> varieties(const UserMatrix& x, Indices starts, Indices rows) {
  const Index n_origins = std::ssize(starts) - 1, n_rows = std::ssize(rows);
  RowHashes hashes(x, starts);
  std::vector<Vote> votes(n_origins);
  for (Index row : rows) {
    for (Index o : hashes.load(row)) votes[o].cast(hashes[o]);
  }
  std::vector<Index> seldom_zero;
  for (Index o = 0; o < n_origins; ++o) {
    if (2 * votes[o].n_cast < n_rows) votes[o].leader = 0;
    if (votes[o].leader != 0) seldom_zero.push_back(o);
  }

  std::vector<Variety> result(n_origins, {true, {}});
  for (Index i = 0; i < n_rows; ++i) {
    const auto note = [&](Index o) {
      if (!result[o].has_usual || hashes[o] == votes[o].leader) return;
      result[o].unusual.push_back(std::int32_t(i));
      if (2 * std::ssize(result[o].unusual) >= n_rows) result[o] = {};
    };
    for (Index o : hashes.load(rows[i])) note(o);
    for (Index o : seldom_zero) {
      if (hashes[o] == 0) note(o);
    }
  }
  return result;
}

}  // namespace fastelm::guided
