// The one pass over a large training set, where nearly all of a fit's time goes.
#pragma once

#include "fastelm/evidence/examples.hpp"

namespace fastelm {

// The elements that threads may hold at once for their own partial sums.
inline constexpr Index kGramWorkspace = 12 << 20;

// In float32 the products of a few hundred rows at a time are summed, and those sums in float64.
// A single layer is then computed in float32 too.
enum class Precision { kFloat64, kFloat32 };

// The Gram matrix of the rows sqrt(w) [(h - h0) R0^-1, t - t0, 1], where `origin` is [h0; t0] and
// R0 is the whitener (whitener.hpp). Only its upper triangle is written. Its memory does not grow
// with the rows. It is added to `earlier`, if that is such a result for other rows. Cost: N L^2.
Matrix shifted_gram(Team& team, const RowSource& source, Indices rows, ConstView origin,
                    ConstView whitener, Matrix earlier = {});
Matrix shifted_gram(Team& team, const RowSource& source, Indices rows, ConstView origin,
                    Precision precision);
Matrix shifted_gram(Team& team, const Examples& examples, Indices rows, ConstView origin,
                    Precision precision);

// About the bytes of workspace that one such call takes.
double gram_workspace_bytes(Index order, Index n_rows, int threads);

// About how far a Gram matrix of float32 products is off in the 2-norm, as a share of its trace.
double float32_gram_error(Index n_rows, Index order);

}  // namespace fastelm
