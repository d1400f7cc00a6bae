#include <pybind11/stl.h>

#include "bindings.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/path.hpp"
#include "fastelm/solver/solve.hpp"

namespace fastelm::python::for_linalg {
namespace {

using namespace py::literals;

Array<> pinv(Team& team, const Array<>& a, double rcond) {
  const ConstView matrix = view(a);
  Matrix out(matrix.cols, matrix.rows);
  without_gil([&] { pseudo_inverse(team, matrix, rcond, out); });
  return to_array(std::move(out));
}

Array<> least_squares(Team& team, const Array<>& h, const Array<>& t, double alpha, double rcond) {
  return to_array(without_gil([&] { return solver::solve(team, view(h), view(t), alpha, rcond); }));
}

struct PathResult {
  Array<> outputs;
  std::vector<solver::Step> trace;
};

PathResult cv_path(Team& team, Array<>& h, const Array<>& t, const Array<Index>& sizes,
                   const Array<Index>& fold_ids, const Array<>& alphas, bool overwrite_h,
                   bool fit_intercept, const std::optional<Array<>>& weights) {
  using solver::Hidden;
  Hidden hidden = overwrite_h ? Hidden::expendable(mutable_view(h)) : Hidden::borrowed(view(h));
  const solver::PathRequest request{view(t),
                                    elements(sizes),
                                    elements(fold_ids),
                                    elements(alphas),
                                    weights ? elements(*weights) : std::span<const double>(),
                                    fit_intercept};
  solver::Path path =
      without_gil([&] { return solver::cv_path(team, std::move(hidden), request); });
  return {to_array(std::move(path.outputs)), std::move(path.trace)};
}

const char* verdict_of(const solver::Step& step) {
  if (step.verdict == solver::Verdict::kPrepared) return "prepared";
  return step.verdict == solver::Verdict::kSolved ? "solved" : "refused";
}

const Bindings bindings([](py::module_& m) {
  m.def("pinv", pinv, "team"_a, "a"_a.noconvert(), "rcond"_a);
  m.def("solve", least_squares, "team"_a, "h"_a.noconvert(), "t"_a.noconvert(), "alpha"_a,
        "rcond"_a);
  py::class_<solver::Step>(m, "PathStep")
      .def_readonly("route", &solver::Step::route)
      .def_property_readonly("verdict", verdict_of)
      .def_readonly("reason", &solver::Step::reason)
      .def_readonly("widths", &solver::Step::widths)
      .def_readonly("seconds", &solver::Step::seconds)
      .def_readonly("fold", &solver::Step::fold)
      .def_readonly("alpha", &solver::Step::alpha);
  py::class_<PathResult>(m, "Path")
      .def_readonly("outputs", &PathResult::outputs)
      .def_readonly("trace", &PathResult::trace);
  m.def("path_bytes", solver::path_bytes, "rows"_a, "widest"_a, "n_sizes"_a, "targets"_a,
        "n_alphas"_a);
  m.def("cv_path", cv_path, "team"_a, "h"_a.noconvert(), "t"_a.noconvert(), "sizes"_a, "fold_ids"_a,
        "alphas"_a, "overwrite_h"_a, "fit_intercept"_a = false, "weights"_a = py::none());
});

}  // namespace
}  // namespace fastelm::python::for_linalg
