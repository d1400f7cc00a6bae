// Which rows a kernel is centred on, and how wide it is by default.
//
// Under a polynomial or linear kernel k(x, x) has no bound, and a few *large* rows can outweigh all
// the others together. They are always centres, and factor.hpp keeps them from swamping the rest.
#pragma once

#include <optional>

#include "fastelm/features/feature_map.hpp"
#include "fastelm/features/kernel.hpp"

namespace fastelm::kernel {

struct Centres {
  std::vector<Index> rows;      // of X, all distinct
  std::vector<double> weights;  // the total of each one's copies
  // If every row of X equals a centre, then which. A row of weight zero has the first.
  std::vector<Index> places;
  std::vector<char> large;  // of each row of X

  Index count() const { return std::ssize(rows); }
  bool are_all_rows() const { return !places.empty(); }
};

// The large rows, and then the distinct rows of least hash, up to `most` in all. The choice depends
// neither on the order and the repeats of the rows nor on the units and rounding of the columns.
Centres choose_centres(Team& team, const MappedRows& scaled, std::span<const double> weights,
                       const Kernel& kernel, std::optional<Index> most, std::uint64_t seed);

// 1 / (d var(X)), with the variance of all the scaled cells together; or 1 if they are all equal.
double gamma_of_variance(Team& team, const MappedRows& scaled, std::span<const double> weights);

}  // namespace fastelm::kernel
