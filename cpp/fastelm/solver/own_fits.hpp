// The plan for folds that cannot share a factor, where H could be held (Request::fits_each_fold).
//
// Each fold then has a factor of its own for each penalty, which serves all the widths. It is of
// the order of the neurons, from sums that all the folds and penalties share, or if that costs more
// of the order of the rows (held/row_triangle.hpp).
#pragma once

#include "fastelm/evidence/row_source.hpp"
#include "fastelm/solver/request.hpp"
#include "fastelm/solver/trace.hpp"

namespace fastelm::solver {

// Some of a request's penalties, as a request of their own.
class Part {
 public:
  // The penalties for which `holds` is false, and those for which it is true.
  static std::pair<Part, Part> split(const Request& whole, const std::function<bool(Index)>& holds);

  bool empty() const { return places_.empty(); }
  // Both borrow from this object. The receiver hands pieces on with their places in the whole.
  Request request() const;
  Receiver into(const Receiver& receive) const;

 private:
  explicit Part(const Request& whole) : whole_(whole) {}

  const Request& whole_;
  std::vector<Index> places_;
  std::vector<double> alphas_, dropout_;
};

// The arguments are those of cross_validate, with the shape of the folds.
void solve_own_fits(Team& team, const RowSource& source, Indices rows, Indices fold_ids,
                    const Shape& shape, const Request& request, const Receiver& receive,
                    Trace& trace);

// About the most bytes that it holds at once.
double own_fits_bytes(const Shape& shape, const Request& request, int threads);

}  // namespace fastelm::solver
