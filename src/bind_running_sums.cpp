#include <pybind11/functional.h>

#include <cmath>

#include "fastelm/solver/from_sums.hpp"
#include "plain_passes.hpp"
#include "rows.hpp"

namespace fastelm::python::for_running_sums {
namespace {

template <auto change>
void change_rows(RunningSums& sums, Team& team, const UserMatrix& h, const Array<>& t,
                 const std::optional<Array<>>& weights) {
  require(view(t).rows == h.n_rows, "each row of H needs a row of T");
  const GivenRows source(h, view(t), each_of(h.n_rows, weights));
  without_gil([&] { change(team, sums, source, h.n_rows); });
}

void merge(RunningSums& sums, Team& team, const RunningSums& other) {
  without_gil([&] { add_sums(team, sums, other); });
}

py::tuple solve(const RunningSums& sums, Team& team, const std::vector<double>& penalties,
                bool fit_intercept, const solver::RequireBytes& require_bytes) {
  require(sums.n_rows > 0, "the sums hold no rows");
  auto [maps, unresolved] = without_gil(
      [&] { return solver::solve_from_sums(team, sums, penalties, fit_intercept, require_bytes); });
  return py::make_tuple(to_array(std::move(maps.weights)), to_array(std::move(maps.intercept)),
                        unresolved);
}

Array<> errors(const RunningSums& sums, Team& team, const Array<>& weights,
               const Array<>& intercepts) {
  const ConstView b = view(weights), c = view(intercepts);
  require(sums.n_rows > 0 && b.rows == sums.n_neurons && b.cols % sums.n_outputs() == 0 &&
              c.rows == b.cols && c.cols == 1,
          "the weights, the intercepts and the sums do not belong together");
  return vector_array(without_gil([&] { return solver::mean_squared_errors(team, sums, b, c); }));
}

py::dict state_of(const RunningSums& sums) {
  return to_plain(sums.scatter) |
         py::dict("n_neurons"_a = sums.n_neurons, "n_rows"_a = sums.n_rows,
                  "n_steps"_a = sums.n_steps, "origin"_a = copied(sums.origin),
                  "most_squares"_a = copied(sums.most_squares), "most_weight"_a = sums.most_weight);
}

RunningSums from_state(const py::dict& state) {
  if (value_at(state, "n_rows") == 0) return {};
  RunningSums sums{value_at(state, "n_neurons"),
                   value_at(state, "n_rows"),
                   value_at(state, "n_steps"),
                   matrix_at(state, "origin"),
                   summary_from(state),
                   matrix_at(state, "most_squares"),
                   value_at<double>(state, "most_weight")};
  constexpr auto kDamaged = "the pickled evidence is damaged";
  const Summary& scatter = sums.scatter;
  const auto is_column = [&](ConstView a) { return a.rows == sums.length() && a.cols == 1; };
  require(sums.n_rows > 0 && sums.n_neurons > 0 && sums.n_outputs() > 0 && is_column(sums.origin) &&
              is_column(sums.most_squares) && is_column(scatter.mean) &&
              scatter.form == Form::kScatter && scatter.moments.rows == sums.length() &&
              scatter.moments.cols == sums.length(),
          kDamaged);
  const auto is_positive = [](double value) { return value > 0 && std::isfinite(value); };
  bool is_sound = sums.n_steps > 0 && is_positive(scatter.weight) && is_positive(sums.most_weight);
  for (Index j = 0; j < sums.length() && is_sound; ++j) {
    is_sound = is_positive(sums.rounding_scale(j)) &&
               std::isfinite(max_abs(scatter.moments.block(0, j, j + 1, 1)));
  }
  require(is_sound, kDamaged);
  return sums;
}

const Bindings bindings([](py::module_& m) {
  py::class_<RunningSums>(m, "RunningSums")
      .def(py::init())
      .def(py::init(&from_state))
      .def("state", state_of)
      .def_readonly("n_rows", &RunningSums::n_rows)
      .def_readonly("n_neurons", &RunningSums::n_neurons)
      .def_property_readonly("n_outputs", &RunningSums::n_outputs)
      .def_property_readonly("weight", [](const RunningSums& sums) { return sums.scatter.weight; })
      .def_property_readonly("is_swamped", &RunningSums::is_swamped)
      .def("add", change_rows<add_rows>)
      .def("remove", change_rows<remove_rows>)
      .def("merge", merge)
      .def("solve", solve)
      .def("errors", errors)
      .def("change_bytes", change_bytes)
      .def("merge_bytes", merge_bytes);
});

}  // namespace
}  // namespace fastelm::python::for_running_sums
