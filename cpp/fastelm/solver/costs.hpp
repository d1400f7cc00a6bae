// What the routes would cost, from the shape alone, in flops of a large matrix product.
#pragma once

#include "fastelm/solver/request.hpp"

namespace fastelm::solver {

// Whether H is so tall that it is never held, whatever that would save in time.
bool must_stream(const Shape& shape);

// Whether it would be, but for the number of its folds, and those are small enough for
// small_folds.hpp.
bool has_small_folds(const Shape& shape, const Request& request);

// Where H may be held: whether sums with a whitener of `depth` rows, or none, are expected to beat
// the routes that hold an H which needs that whitener.
bool streaming_pays(const Shape& shape, const Request& request, Index n_penalties, Index depth);

// Where each fold needs a factor of its own: whether at this penalty one of the order of the rows
// is expected to beat one of the order of the neurons.
bool row_triangles_pay(const Shape& shape, const Request& request, Index penalty);

}  // namespace fastelm::solver
