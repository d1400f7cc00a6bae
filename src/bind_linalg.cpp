#include "bindings.hpp"
#include "fastelm/linalg/solve.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/sweep/path.hpp"

namespace fastelm::python {
namespace {

using namespace py::literals;

Array<> pinv(Team& team, const Array<>& a, double rcond) {
  const ConstView matrix = view(a);
  Matrix out(matrix.cols, matrix.rows);
  without_gil([&] { pseudo_inverse(team, matrix, rcond, out); });
  return to_array(std::move(out));
}

Array<> least_squares(Team& team, const Array<>& h, const Array<>& t, double alpha, double rcond) {
  return to_array(without_gil([&] { return solve(team, view(h), view(t), alpha, rcond); }));
}

Array<> path(Team& team, Array<>& h, const Array<>& t, const Array<Index>& sizes,
             const Array<Index>& fold_ids, double alpha, bool overwrite_h) {
  double* const spare = overwrite_h ? h.mutable_data() : nullptr;
  Matrix out(view(t).cols, view(t).rows * sizes.size());
  without_gil([&] {
    cv_path(team, view(h), view(t), elements(sizes), elements(fold_ids), alpha, out, spare);
  });
  return to_array(std::move(out));
}

const Bindings bindings([](py::module_& m) {
  m.def("pinv", pinv, "team"_a, "a"_a.noconvert(), "rcond"_a);
  m.def("solve", least_squares, "team"_a, "h"_a.noconvert(), "t"_a.noconvert(), "alpha"_a,
        "rcond"_a);
  m.def("cv_path", path, "team"_a, "h"_a.noconvert(), "t"_a.noconvert(), "sizes"_a, "fold_ids"_a,
        "alpha"_a, "overwrite_h"_a);
});

}  // namespace
}  // namespace fastelm::python
