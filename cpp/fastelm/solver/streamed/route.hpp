// The routes that never hold H. A first pass sums up each fold's rows. One factor of the other
// folds' sums then gives a fold's models at every width, and a last pass makes their outputs. That
// pass also measures the effect of rounding, and a penalty for which it is too large in any fold is
// refused.
#pragma once

#include "fastelm/solver/streamed/whitening.hpp"
#include "fastelm/solver/trace.hpp"

namespace fastelm::solver {

// Places in the request's list of penalties, ascending.
using Penalties = std::vector<Index>;

class StreamedRoutes {
 public:
  // Runs the pilot.
  StreamedRoutes(Team& team, Blocks& blocks, const Shape& shape, const Request& request,
                 Trace& trace);

  // The penalties for which the pilot expects plain sums to do.
  const Penalties& promising() const { return promising_; }

  // Takes a pass over the rows. Empty if their squares are out of range, or if it stops at a low
  // rank.
  Matrix find_whitener(const Penalties& penalties, Index depth, bool stops_at_low_rank,
                       const Advance& advance);

  // Each returns the penalties that it refused, which for the triangle are none.
  Penalties by_gram(const Penalties& penalties, Matrix whitener, const Advance& advance);
  // Plain sums that measure the neurons from zero. That keeps the square of a neuron that is all
  // but zero on some fold's training rows, and dropout outweighs what centring then loses.
  Penalties by_gram_from_zero(const Penalties& penalties, const Advance& advance);
  Penalties by_triangle(const Penalties& penalties, const Advance& advance);

  SummaryPass pass_of(SummaryPass::Kind kind) const;

 private:
  Penalties attempt(std::string_view route, std::string_view reason, const SummaryPass& pass,
                    const Penalties& penalties, const Advance& advance);

  Team& team_;
  Blocks& blocks_;
  const Shape& shape_;
  const Request& request_;
  Recorder recorder_;
  Matrix origin_;
  Penalties promising_;
};

// The most rows of a HeldOut.
Index piece_rows(const Shape& shape, const Request& request);

// About the most bytes that these routes hold at once.
double streamed_bytes(const Shape& shape, const Request& request, int threads);

}  // namespace fastelm::solver
