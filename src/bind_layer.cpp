#include <cmath>

#include "layer_view.hpp"

namespace fastelm::python {
namespace {

using namespace py::literals;

std::optional<double> parameter(double value) {
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

py::list describe_activations() {
  py::list rows;
  for (const simd::Definition& definition : activation_definitions()) {
    const simd::Traits& traits = definition.traits;
    rows.append(py::dict("name"_a = definition.name, "a"_a = parameter(traits.a),
                         "b"_a = parameter(traits.b), "least_a"_a = traits.least_a,
                         "fixed"_a = traits.fixed, "per_neuron"_a = traits.per_neuron,
                         "same_as"_a = traits.same_as));
  }
  return rows;
}

template <class T>
void activate_into(Team& team, const Activation& f, const Array<T>& z, Array<T>& out) {
  if (out.size() != z.size()) throw std::invalid_argument("z and out differ in size");
  const std::span<const T> values = elements(z);
  T* results = out.mutable_data();
  without_gil([&] { activate(team, f, values, results); });
}

template <class T>
void hidden_into(Team& team, const Activation& f, const Array<T>& x_transposed,
                 const Array<T>& weights_transposed, const Array<T>& biases,
                 const std::optional<Array<T>>& slopes, Array<T>& out, bool out_transposed) {
  const Layer<T> layer = layer_view(weights_transposed, biases, slopes, f);
  const BasicView<const T> x = view(x_transposed);
  const BasicView<T> h = mutable_view(out);
  const auto order = out_transposed ? HiddenOrder::kColumnPerSample : HiddenOrder::kColumnPerNeuron;
  without_gil([&] { hidden(team, layer, x, order, h); });
}

template <class T>
void bind_precision(py::module_& m) {
  m.def("activate", activate_into<T>, "team"_a, "f"_a, "z"_a.noconvert(), "out"_a.noconvert());
  m.def("hidden", hidden_into<T>, "team"_a, "f"_a, "x_transposed"_a.noconvert(),
        "weights_transposed"_a.noconvert(), "biases"_a.noconvert(), "slopes"_a.noconvert(),
        "out"_a.noconvert(), "out_transposed"_a);
}

const Bindings bindings([](py::module_& m) {
  py::register_local_exception<HiddenOverflow>(m, "HiddenOverflowError", PyExc_ValueError);
  py::class_<Activation>(m, "Activation")
      .def(py::init<std::string, std::optional<double>, std::optional<double>, std::string>());
  m.def("describe_activations", describe_activations);
  m.def("instruction_set", instruction_set);
  m.def("supported_instruction_sets", supported_instruction_sets);
  bind_precision<double>(m);
  bind_precision<float>(m);
});

}  // namespace
}  // namespace fastelm::python
