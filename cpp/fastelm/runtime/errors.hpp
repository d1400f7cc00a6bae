// What the core throws besides std::invalid_argument (bad input) and std::bad_alloc.
#pragma once

#include <stdexcept>

namespace fastelm {

// An iterative LAPACK routine gave up.
struct NoConvergence : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A matrix that is read without a check beforehand has turned out to hold a NaN or an infinity.
struct NotFinite : std::invalid_argument {
  NotFinite() : std::invalid_argument("H and T, times their weights, must be finite") {}
};

// A dimension or workspace is beyond LAPACK's integers.
struct TooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The team was cancelled or interrupted.
struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("the computation was cancelled") {}
};

}  // namespace fastelm
