#include <cmath>

#include "fastelm/features/direct_links.hpp"
#include "fastelm/features/orthogonal.hpp"
#include "fastelm/features/stack.hpp"
#include "features.hpp"

namespace fastelm::python::for_features {
namespace {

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

// `function` takes a vector of float64, which it may keep or change, and returns one of that size.
Activation custom_activation(const std::string& name, const py::function& function) {
  // The core copies and drops activations on threads that do not hold the GIL.
  const std::shared_ptr<py::function> held(new py::function(function), [](py::function* f) {
    const py::gil_scoped_acquire gil;
    delete f;
  });
  const auto apply = [held](std::span<double> values) {
    const py::gil_scoped_acquire gil;
    const Array<> results = (*held)(Array<>(std::ssize(values), values.data()));
    require(results.size() == std::ssize(values), "an activation must give a result per value");
    std::copy_n(results.data(), values.size(), values.data());
  };
  return Activation(std::make_shared<const CustomFunction>(CustomFunction{name, apply}));
}

HiddenOrder order_of(bool transposed) {
  return transposed ? HiddenOrder::kColumnPerSample : HiddenOrder::kColumnPerNeuron;
}

template <class T>
void activate_into(Team& team, const Activation& f, const Array<T>& z, Array<T>& out) {
  if (out.size() != z.size()) throw std::invalid_argument("z and out differ in size");
  const std::span<const T> values = elements(z);
  T* results = out.mutable_data();
  without_gil([&] { activate(team, f, values, results); });
}

// The kernel of an activation reports this in passing, so the identity's makes one quick pass.
template <class T>
bool all_finite(const Array<T>& array) {
  static const Activation identity("identity");
  const std::span<const T> values = elements(array);
  return without_gil([&] {
    T unused[1024];
    for (Index first = 0; first < std::ssize(values); first += std::ssize(unused)) {
      const Index count = std::min<Index>(std::ssize(unused), std::ssize(values) - first);
      if (!identity.apply<T>({.in = &values[first], .out = unused, .length = count})) return false;
    }
    return true;
  });
}

template <class T>
void bind_precision(py::module_& m) {
  m.def("all_finite", all_finite<T>);
  m.def("activate", activate_into<T>, "team"_a, "f"_a, "z"_a.noconvert(), "out"_a.noconvert());
}

UserMatrix with_values(const py::array& values) {
  UserMatrix x;
  if (py::isinstance<py::array_t<float>>(values)) {
    x.floats = static_cast<const float*>(values.data());
  } else {
    require(py::isinstance<py::array_t<double>>(values), "X must be float32 or float64");
    x.doubles = static_cast<const double*>(values.data());
  }
  return x;
}

UserMatrix dense_matrix(const py::array& values) {
  require(values.ndim() == 2, "X must be a matrix");
  UserMatrix x = with_values(values);
  x.n_rows = values.shape(0);
  x.n_columns = values.shape(1);
  x.row_stride = values.strides(0) / values.itemsize();
  x.column_stride = values.strides(1) / values.itemsize();
  return x;
}

UserMatrix sparse_matrix(const py::array& values, const Array<Index>& column_array,
                         const Array<Index>& start_array, Index n_columns) {
  const Indices columns = elements(column_array), starts = elements(start_array);
  require(!starts.empty() && starts.front() >= 0 && std::is_sorted(starts.begin(), starts.end()) &&
              starts.back() <= std::min<Index>(values.size(), std::ssize(columns)) &&
              std::all_of(columns.begin(), columns.begin() + starts.back(),
                          [&](Index j) { return j >= 0 && j < n_columns; }),
          "the sparse matrix X is damaged: an index is out of range");
  UserMatrix x = with_values(values);
  x.n_rows = std::ssize(starts) - 1;
  x.n_columns = n_columns;
  x.starts = starts.data();
  x.columns = columns.data();
  return x;
}

// One value for each of `count` neurons, or null for None.
template <class T>
const T* per_neuron(const std::optional<py::array>& values, Index count) {
  if (!values) return nullptr;
  require(py::isinstance<Array<T>>(*values) && values->size() == count,
          "a layer's biases and slopes are one per neuron, in the precision of H");
  return static_cast<const T*>(values->data());
}

// The arrays are taken as plain handles, since converting each would outlast the work for one row.
template <class T>
void hidden_into(Team& team, const Activation& f, const UserMatrix& x, const UserMatrix& w,
                 const py::array& biases, const std::optional<py::array>& slopes, py::array& out) {
  const bool transposed = out.flags() & py::array::c_style;
  require(py::isinstance<py::array_t<T>>(out) && out.ndim() == 2 &&
              (transposed || out.flags() & py::array::f_style),
          "H must be a contiguous matrix in the precision of W");
  const Index length = out.shape(transposed ? 1 : 0), lines = out.shape(transposed ? 0 : 1);
  const BasicView<T> h{static_cast<T*>(out.mutable_data()), length, lines, length};
  const UserLayer<T> layer{w, per_neuron<T>(biases, w.n_columns),
                           per_neuron<T>(slopes, w.n_columns), f};
  without_gil([&] { hidden(team, layer, x, order_of(transposed), h); });
}

void hidden_of(Team& team, const Activation& f, py::handle x, const py::array& weights,
               const py::array& biases, const std::optional<py::array>& slopes, py::array& out) {
  const UserMatrix w = dense_matrix(weights);
  const UserMatrix rows = py::isinstance<py::array>(x)
                              ? dense_matrix(py::reinterpret_borrow<py::array>(x))
                              : x.cast<UserMatrix>();
  (w.floats ? hidden_into<float> : hidden_into<double>)(team, f, rows, w, biases, slopes, out);
}

Array<> scaled(const UserMatrix& x, const FeatureMap& map) {
  return to_array(
      without_gil([&] { return MappedRows(x, map).scaled<double>(first_indices(x.n_rows)); }));
}

void fill_hidden(Team& team, const UserMatrix& x, const FeatureMap& map,
                 const std::optional<Array<Index>>& rows, Array<>& out, bool out_transposed) {
  const std::vector<Index> chosen = chosen_rows(x, rows);
  const View h = mutable_view(out);
  without_gil(
      [&] { hidden_matrix(team, MappedRows(x, map), chosen, order_of(out_transposed), h); });
}

void bind_feature_map(py::module_& m) {
  using py::keep_alive;
  py::class_<UserMatrix>(m, "UserMatrix")
      .def(py::init(&dense_matrix), "values"_a.noconvert(), keep_alive<1, 2>())
      .def(py::init(&sparse_matrix), "values"_a.noconvert(), "columns"_a.noconvert(),
           "starts"_a.noconvert(), "n_columns"_a, keep_alive<1, 2>(), keep_alive<1, 3>(),
           keep_alive<1, 4>());
  py::class_<Neurons, std::shared_ptr<Neurons>>(m, "Neurons");
  m.def(
      "layer_neurons",
      [](const Array<>& weights_transposed, const Array<>& biases, const Array<>& slopes,
         const Activation& f) -> std::shared_ptr<Neurons> {
        return std::make_shared<LayerNeurons>(
            layer_view<double>(weights_transposed, biases, slopes, f));
      },
      "weights_transposed"_a.noconvert(), "biases"_a.noconvert(), "slopes"_a.noconvert(), "f"_a,
      keep_alive<0, 1>(), keep_alive<0, 2>(), keep_alive<0, 3>());
  m.def("direct_links", [](Index n_inputs) -> std::shared_ptr<Neurons> {
    return std::make_shared<DirectLinks>(n_inputs);
  });
  m.def(
      "stacked_neurons",
      [](const std::vector<std::shared_ptr<Neurons>>& layers,
         bool shows_all) -> std::shared_ptr<Neurons> {
        return std::make_shared<StackedNeurons>(
            std::vector<std::shared_ptr<const Neurons>>(layers.begin(), layers.end()), shows_all);
      },
      "layers"_a, "shows_all"_a, keep_alive<0, 1>());
  using CodebookArrays = std::tuple<Index, Array<>, double>;
  using LookupArrays = std::tuple<std::vector<Index>, Array<Index>, std::vector<Index>, Array<>>;
  py::class_<FeatureMap>(m, "FeatureMap")
      .def("set_lookups",
           [](FeatureMap& map, Index n_outputs, const std::vector<CodebookArrays>& codebooks,
              const std::vector<LookupArrays>& tables) {
             const auto copied = [](const auto& a) {
               return std::vector(a.data(), a.data() + a.size());
             };
             Lookups lookups{n_outputs, {}, {}};
             for (const auto& [column, values, tolerance] : codebooks) {
               lookups.codebooks.push_back({column, copied(values), tolerance});
             }
             for (const auto& [books, keys, outputs, levels] : tables) {
               lookups.tables.push_back({books, copied(keys), outputs, copied(levels)});
             }
             lookups.check(std::ssize(map.scaling.offset));
             map.lookups = std::make_shared<const Lookups>(std::move(lookups));
           })
      .def(py::init([](const Array<>& offset, const Array<>& spread, bool unit_rows,
                       bool soft_tails, const std::vector<std::shared_ptr<Neurons>>& groups) {
             return FeatureMap{{elements(offset), elements(spread), unit_rows, soft_tails},
                               {groups.begin(), groups.end()}};
           }),
           "offset"_a.noconvert(), "spread"_a.noconvert(), "unit_rows"_a, "soft_tails"_a,
           "groups"_a, keep_alive<1, 2>(), keep_alive<1, 3>(), keep_alive<1, 6>());
  m.def("scaled", scaled);
  m.def("fill_hidden", fill_hidden, "team"_a, "x"_a, "map"_a, "rows"_a, "out"_a.noconvert(),
        "out_transposed"_a);
  m.attr("robust_knee") = kRobustKnee;
  m.attr("block_rows") = kBlockRows;
}

const Bindings bindings([](py::module_& m) {
  py::register_local_exception<HiddenOverflow>(m, "HiddenOverflowError", PyExc_ValueError);
  py::class_<Activation>(m, "Activation")
      .def(py::init<std::string, std::optional<double>, std::optional<double>, std::string>());
  m.def("custom_activation", custom_activation, "name"_a, "function"_a);
  m.def("describe_activations", describe_activations);
  m.def("instruction_set", instruction_set);
  m.def("supported_instruction_sets", supported_instruction_sets);
  m.def(
      "orthonormalise_runs",
      [](Team& team, Array<>& weights) {
        const View w = mutable_view(weights);
        without_gil([&] { orthonormalise_runs(team, w); });
      },
      "team"_a, "weights"_a.noconvert());
  m.def("hidden", hidden_of);
  bind_precision<double>(m);
  bind_precision<float>(m);
  bind_feature_map(m);
});

}  // namespace
}  // namespace fastelm::python::for_features
