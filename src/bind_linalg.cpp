#include <pybind11/stl.h>

#include "bindings.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/solve.hpp"
#include "fastelm/solver/trace.hpp"

namespace fastelm::python::for_linalg {
namespace {

using namespace py::literals;

Array<> pinv(Team& team, const Array<>& a, double rcond) {
  const ConstView matrix = view(a);
  Matrix out(matrix.cols, matrix.rows);
  without_gil([&] { pseudo_inverse(team, matrix, rcond, out); });
  return to_array(std::move(out));
}

auto least_squares(Team& team, const Array<>& h, const Array<>& t, double alpha, double rcond) {
  solver::Trace trace;
  Matrix beta =
      without_gil([&] { return solver::solve(team, view(h), view(t), alpha, rcond, &trace); });
  return std::pair(to_array(std::move(beta)), trace);
}

const char* verdict_of(const solver::Step& step) {
  if (step.verdict == solver::Verdict::kPrepared) return "prepared";
  return step.verdict == solver::Verdict::kSolved ? "solved" : "refused";
}

const Bindings bindings([](py::module_& m) {
  m.def("pinv", pinv, "team"_a, "a"_a.noconvert(), "rcond"_a);
  m.def("solve_bytes", solver::solve_bytes);
  m.def("pinv_bytes", pseudo_inverse_bytes);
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
});

}  // namespace
}  // namespace fastelm::python::for_linalg
