#include <pybind11/functional.h>

#include "guided.hpp"

namespace fastelm::python::for_guided {
namespace {

py::dict describe_fit(guided::Fitted fitted) {
  py::list constants;
  for (const auto& [outputs, reason] : fitted.constants) {
    constants.append(py::make_tuple(outputs, reason));
  }
  return py::dict("model"_a = describe(std::move(fitted.model)),
                  "importance"_a = to_vector(fitted.importance), "constants"_a = constants,
                  "background"_a = to_array(std::move(fitted.background)),
                  "errors"_a = describe(std::move(fitted.errors)));
}

Targets targets_view(const py::array& values, Index n_outputs, Index n_rows) {
  if (py::isinstance<Array<Index>>(values)) {
    require(values.size() == n_rows, "expected a class for each row");
    return {.n_outputs = n_outputs, .labels = static_cast<const Index*>(values.data())};
  }
  require(py::isinstance<Array<>>(values) && values.size() == n_rows * n_outputs,
          "expected float64 targets for each row");
  return {.n_outputs = n_outputs, .values = static_cast<const double*>(values.data())};
}

py::dict fit_guided(Team& team, const UserMatrix& x, const py::array& targets, Index n_outputs,
                    const Array<>& weights, const Array<>& class_weights,
                    const Array<Index>& origins, const Array<Index>& codes,
                    const Array<Index>& groups, bool groups_are_copies, const Array<>& recurrences,
                    const Array<>& times, double effort, std::uint64_t seed,
                    const std::function<void(double)>& reserve) {
  const guided::Table table{.x = x,
                            .targets = targets_view(targets, n_outputs, x.n_rows),
                            .weights = elements(weights),
                            .class_weights = elements(class_weights),
                            .origins = elements(origins),
                            .codes = elements(codes),
                            .groups = elements(groups),
                            .groups_are_copies = groups_are_copies,
                            .recurrences = elements(recurrences),
                            .times = elements(times)};
  const guided::Options options{effort, seed, reserve};
  return describe_fit(without_gil([&] { return guided::fit(team, table, options); }));
}

const Bindings bindings([](py::module_& m) {
  m.def("fit_guided", fit_guided, "team"_a, "x"_a, "targets"_a, "n_outputs"_a, "weights"_a,
        "class_weights"_a, "origins"_a, "codes"_a, "groups"_a, "groups_are_copies"_a,
        "recurrences"_a, "times"_a, "effort"_a, "seed"_a, "reserve"_a.none(false));
});

}  // namespace
}  // namespace fastelm::python::for_guided
