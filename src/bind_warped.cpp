#include "fastelm/features/boxes.hpp"
#include "fastelm/features/warp.hpp"
#include "guided.hpp"

namespace fastelm::python::for_warped {
namespace {

using SharedNeurons = std::shared_ptr<Neurons>;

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

py::tuple describe(const Lookups& lookups) {
  py::list codebooks, tables;
  for (const auto& [column, values, tolerance] : lookups.codebooks) {
    codebooks.append(py::make_tuple(column, to_vector(values), tolerance));
  }
  for (const auto& [books, keys, outputs, levels] : lookups.tables) {
    tables.append(py::make_tuple(books, to_vector(keys), outputs, to_vector(levels)));
  }
  return py::make_tuple(lookups.n_outputs, codebooks, tables);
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
});

}  // namespace
}  // namespace fastelm::python::for_warped

py::dict fastelm::python::describe(guided::Model model) {
  py::list groups;
  for (guided::NeuronGroup& group : model.groups) groups.append(for_warped::describe(group));
  return py::dict("groups"_a = groups, "weights"_a = to_array(std::move(model.weights)),
                  "intercept"_a = to_array(std::move(model.intercept)),
                  "lookups"_a = for_warped::describe(model.lookups),
                  "responses"_a = describe(model.responses));
}
