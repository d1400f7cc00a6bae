#include <pybind11/functional.h>

#include "fastelm/features/boxes.hpp"
#include "fastelm/features/warp.hpp"
#include "fastelm/models/guided/fit.hpp"
#include "features.hpp"

namespace fastelm::python::for_guided {
namespace {

using SharedNeurons = std::shared_ptr<Neurons>;

template <class T>
py::array_t<T> to_vector(const std::vector<T>& values) {
  return py::array_t<T>(std::ssize(values), values.data());
}

// A kind's name, and its arrays in the order that its function below takes them.
py::tuple describe(guided::LayerArrays& a) {
  return py::make_tuple("layer", to_array(std::move(a.weights_transposed)),
                        to_array(std::move(a.biases)), a.activation);
}
py::tuple describe(guided::BoxArrays& a) {
  return py::make_tuple("boxes", to_array(std::move(a.inputs)), to_array(std::move(a.thresholds)),
                        to_array(std::move(a.slopes)));
}
py::tuple describe(guided::RadialArrays& a) {
  return py::make_tuple("radial", to_array(std::move(a.projection)), to_array(std::move(a.centres)),
                        int(a.norm));
}

py::tuple describe(guided::NeuronGroup& group) {
  guided::WarpArrays& a = group.warp;
  return py::make_tuple(
      py::make_tuple(to_vector(a.columns), to_array(std::move(a.knots)),
                     to_array(std::move(a.levels)), to_vector(a.others), to_vector(a.factors)),
      std::visit([](auto& arrays) { return describe(arrays); }, group.neurons));
}

py::dict describe(guided::Fitted fitted) {
  py::list groups, constants;
  for (guided::NeuronGroup& group : fitted.model.groups) groups.append(describe(group));
  for (const auto& [outputs, reason] : fitted.constants) {
    constants.append(py::make_tuple(outputs, reason));
  }
  return py::dict("groups"_a = groups, "weights"_a = to_array(std::move(fitted.model.weights)),
                  "intercept"_a = to_array(std::move(fitted.model.intercept)),
                  "importance"_a = to_vector(fitted.importance), "constants"_a = constants,
                  "residuals"_a = to_vector(fitted.residuals),
                  "residual_weights"_a = to_vector(fitted.residual_weights));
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
                    const Array<Index>& origins, const Array<Index>& groups, bool groups_are_copies,
                    const Array<>& recurrences, double effort, std::uint64_t seed,
                    const std::function<void(double)>& reserve) {
  const guided::Table table{.x = x,
                            .targets = targets_view(targets, n_outputs, x.n_rows),
                            .weights = elements(weights),
                            .class_weights = elements(class_weights),
                            .origins = elements(origins),
                            .groups = elements(groups),
                            .groups_are_copies = groups_are_copies,
                            .recurrences = elements(recurrences)};
  const guided::Options options{effort, seed, reserve};
  return describe(without_gil([&] { return guided::fit(team, table, options); }));
}

const Bindings bindings([](py::module_& m) {
  using py::keep_alive;
  m.def(
      "warped_neurons",
      [](Index n_inputs, const Array<Index>& columns, const Array<>& knots, const Array<>& levels,
         const Array<Index>& others, const Array<>& factors,
         const SharedNeurons& inner) -> SharedNeurons {
        return std::make_shared<WarpedNeurons>(
            n_inputs, Warp{elements(columns), view(knots), view(levels)},
            Subtraction{elements(others), elements(factors)}, inner);
      },
      "n_inputs"_a, "columns"_a.noconvert(), "knots"_a.noconvert(), "levels"_a.noconvert(),
      "others"_a.noconvert(), "factors"_a.noconvert(), "inner"_a.none(false), keep_alive<0, 2>(),
      keep_alive<0, 3>(), keep_alive<0, 4>(), keep_alive<0, 5>(), keep_alive<0, 6>(),
      keep_alive<0, 7>());
  m.def(
      "box_neurons",
      [](Index n_inputs, const Array<Index>& inputs, const Array<>& thresholds,
         const Array<>& slopes) -> SharedNeurons {
        return std::make_shared<BoxNeurons>(n_inputs, view(inputs), view(thresholds), view(slopes));
      },
      "n_inputs"_a, "inputs"_a.noconvert(), "thresholds"_a.noconvert(), "slopes"_a.noconvert(),
      keep_alive<0, 2>(), keep_alive<0, 3>(), keep_alive<0, 4>());
  m.def(
      "radial_neurons",
      [](const Array<>& projection, const Array<>& centres, int norm) -> SharedNeurons {
        require(norm == 1 || norm == 2, "the norm must be 1 or 2");
        return std::make_shared<RadialNeurons>(view(projection), view(centres), Norm(norm));
      },
      "projection"_a.noconvert(), "centres"_a.noconvert(), "norm"_a, keep_alive<0, 1>(),
      keep_alive<0, 2>());
  m.def("fit_guided", fit_guided, "team"_a, "x"_a, "targets"_a, "n_outputs"_a, "weights"_a,
        "class_weights"_a, "origins"_a, "groups"_a, "groups_are_copies"_a, "recurrences"_a,
        "effort"_a, "seed"_a, "reserve"_a.none(false));
});

}  // namespace
}  // namespace fastelm::python::for_guided
