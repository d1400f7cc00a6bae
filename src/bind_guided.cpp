#include "fastelm/features/boxes.hpp"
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

py::dict fit_guided(Team& team, const UserMatrix& x, const Array<Index>& origins,
                    const py::array& targets, Index n_outputs, const Array<>& weights,
                    const Array<>& class_weights, const Array<Index>& groups,
                    bool groups_are_copies, const Array<>& recurrences, double effort,
                    std::uint64_t seed) {
  guided::Problem problem{.x = x,
                          .origins = origins.data(),
                          .n_outputs = n_outputs,
                          .weights = weights.data(),
                          .class_weights = class_weights.data(),
                          .groups = groups.data(),
                          .groups_are_copies = groups_are_copies,
                          .recurrences = recurrences.data()};
  require(n_outputs > 0 && x.n_columns > 0 && effort > 0 && weights.size() == x.n_rows &&
              groups.size() == x.n_rows && recurrences.size() == x.n_rows &&
              origins.size() == x.n_columns,
          "expected outputs, an effort, columns with origins, and rows with weights, groups and "
          "recurrences");
  if (py::isinstance<Array<Index>>(targets)) {
    problem.labels = static_cast<const Index*>(targets.data());
    const auto is_class = [&](Index label) { return label >= 0 && label < n_outputs; };
    require(targets.size() == x.n_rows && n_outputs > 1 && class_weights.size() == n_outputs &&
                std::all_of(problem.labels, problem.labels + x.n_rows, is_class),
            "expected a class for each row, and a weight for each of at least two classes");
  } else {
    require(py::isinstance<Array<>>(targets) && targets.size() == x.n_rows * n_outputs,
            "expected float64 targets for each row");
    problem.values = static_cast<const double*>(targets.data());
  }

  guided::Fitted fitted = without_gil([&] { return guided::fit(team, problem, effort, seed); });
  py::list parts;
  for (guided::Part& part : fitted.parts) {
    guided::WarpArrays& warp = part.warp;
    parts.append(
        py::make_tuple(py::make_tuple(to_vector(warp.columns), to_array(std::move(warp.knots)),
                                      to_array(std::move(warp.levels))),
                       std::visit([](auto& arrays) { return describe(arrays); }, part.neurons),
                       to_array(std::move(part.weights))));
  }
  py::list differences;
  for (const auto& [column, other, factor] : fitted.differences)
    differences.append(py::make_tuple(column, other, factor));
  return py::dict("parts"_a = parts, "differences"_a = differences,
                  "has_splits"_a = fitted.has_splits,
                  "intercept"_a = to_array(std::move(fitted.intercept)),
                  "importance"_a = to_vector(fitted.importance),
                  "residuals"_a = to_array(std::move(fitted.residuals)),
                  "residual_weights"_a = to_vector(fitted.residual_weights));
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
  m.def("fit_guided", fit_guided);
  m.attr("guided_columns") = guided::tuning::columns::kMostColumns;
});

}  // namespace
}  // namespace fastelm::python::for_guided
