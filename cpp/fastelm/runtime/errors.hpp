// What the core throws besides std::invalid_argument (bad input) and std::bad_alloc.
#pragma once

#include <stdexcept>

namespace fastelm {

// An iterative LAPACK routine gave up.
struct NoConvergence : std::runtime_error {
  using std::runtime_error::runtime_error;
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
