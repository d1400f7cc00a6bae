// The first pass of the streamed sweep: all that least squares needs of a fold's rows, in memory
// that does not grow with them. docs/large-data.md outlines the route.
//
// Rows are weighted and measured from an origin [h0; t0]: a = sqrt(w) (h - h0), and likewise
// b = sqrt(w) (t - t0) and u = sqrt(w). The origin is zero without an intercept. With one, it is
// any point among the rows, which keeps the centring from cancelling.
#pragma once

#include "fastelm/evidence/examples.hpp"
#include "fastelm/solver/streamed/packed.hpp"

namespace fastelm::solver::streamed {

// Each is a packed triangle of order L + M + 1, which starts as zeros.
enum class Form {
  // The Gram matrix of the rows [a b u]. It costs N L^2, and squares the condition number.
  kGram,
  // That of [a R0^-1, b, u], for the whitener R0 of whitening.hpp. It costs twice as much, and
  // stays well conditioned unless a direction of H lives in a single fold.
  kWhitened,
  // The triangular factor of [u a b], with u = 0 if there is no intercept. It is always accurate,
  // and takes the same flops as kWhitened at a lower speed.
  kTriangle,
};

// What all the folds' sums have in common.
struct Frame {
  Form form;
  bool intercept;
  ConstView origin;               // (L + M) x 1
  ConstView whitener;             // R0, for kWhitened
  ConstPacked whitened_identity;  // R0^-T R0^-1, for kWhitened; only solving needs it
};

// The columns [a; b; u] of some rows.
void load_rows(Team& team, const Examples& examples, Indices rows, ConstView origin, View out);

// Adds the examples to `sums`.
void add_rows(Team& team, const Examples& examples, const Frame& frame, Packed sums);

// Adds the rows behind `others` to `sums`, in the triangular form. Gram matrices simply add up.
void merge_triangles(Team& team, Packed sums, std::span<const ConstPacked> others);

// Rows and columns from `first` on of a packed triangle, as many as `out` has, with zeros below.
void unpack(Team& team, ConstPacked packed, Index first, View out);

}  // namespace fastelm::solver::streamed
