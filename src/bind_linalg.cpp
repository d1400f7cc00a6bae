#include <pybind11/functional.h>
#include <pybind11/stl.h>

#include "bindings.hpp"
#include "fastelm/runtime/errors.hpp"
#include "fastelm/solver/solve.hpp"
#include "fastelm/solver/trace.hpp"

namespace fastelm::python::for_linalg {
namespace {

auto pinv_of_tall(Team& team, const UserMatrix& h, double rcond) {
  solver::Trace trace;
  Matrix inverse =
      without_gil([&] { return solver::pseudo_inverse_of_tall(team, h, rcond, &trace); });
  return std::pair(to_array(std::move(inverse)), trace);
}

auto least_squares(Team& team, const UserMatrix& h, const UserMatrix& t, const Array<>& weights,
                   const std::vector<double>& alphas, double rcond,
                   const solver::RequireBytes& require_bytes) {
  if (t.n_rows != h.n_rows || (weights.size() && weights.size() != h.n_rows) || alphas.empty()) {
    throw std::invalid_argument("H, T, the weights and the penalties do not belong together");
  }
  solver::Trace trace;
  const auto w = elements(weights);
  py::list betas;
  for (Matrix& beta : without_gil(
           [&] { return solver::solve(team, h, t, w, alphas, rcond, &trace, require_bytes); })) {
    betas.append(to_array(std::move(beta)));
  }
  return std::pair(betas, trace);
}

const char* verdict_of(const solver::Step& step) {
  if (step.verdict == solver::Verdict::kPrepared) return "prepared";
  return step.verdict == solver::Verdict::kSolved ? "solved" : "refused";
}

const Bindings bindings([](py::module_& m) {
  py::register_local_exception<NotFinite>(m, "NotFiniteError", PyExc_ValueError);
  m.def("pinv_of_tall", pinv_of_tall);
  m.def("pinv_bytes", solver::pseudo_inverse_bytes);
  m.def("solve", least_squares);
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
