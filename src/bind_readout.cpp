#include "fastelm/evidence/coarse.hpp"
#include "fastelm/models/elm/batches.hpp"
#include "fastelm/models/elm/search.hpp"
#include "fastelm/models/predict.hpp"
#include "training_rows.hpp"

// A std::vector claims to be copyable even where its elements are not.
template <>
struct pybind11::detail::is_copy_constructible<fastelm::elm::Trials> : std::false_type {};

namespace fastelm::python::for_readout {
namespace {

using namespace elm;

// A getter for an array that lives inside `self`. NumPy sees a matrix transposed, in C order.
template <class Owner, class Get>
auto inner_array(const Get& get) {
  return [get](const py::object& self) -> py::array {
    const auto& part = get(self.cast<const Owner&>());
    if constexpr (requires { part.cols; }) {
      return py::array({part.cols, part.rows}, part.data, self);
    } else {
      return py::array(std::ssize(part), part.data(), self);
    }
  };
}

// docs/model-format.md describes the arguments. Rows of weight zero pad the sample.
Evidence stored_evidence(Index n_neurons, Index n_rows, double mask_rate, const Array<Key>& keys,
                         const Array<>& weights, const Array<>& sample, bool complete, Form form,
                         double weight, const Array<>& mean, const Array<>& moments) {
  const ConstView columns = view(sample), m = view(moments);
  const double* w = weights.data();
  const Index size = std::find(w, w + weights.size(), 0.0) - w;
  require((size > 0 || !complete) && keys.size() == weights.size() && columns.cols == keys.size() &&
              n_neurons > 0 && columns.rows > n_neurons && mean.size() == columns.rows &&
              m.cols == columns.rows &&
              (form == Form::kNone ? complete && m.rows == 0 : m.rows == n_neurons),
          "the model's summary of its training rows is damaged; fit it again");
  return {n_neurons,
          n_rows,
          mask_rate,
          {{keys.data(), keys.data() + size},
           {w, w + size},
           copy_of(columns.columns(0, size)),
           complete},
          {form, weight, copy_of(view(mean)), copy_of(m)}};
}

void bind_arguments(py::module_& m) {
  using py::keep_alive;
  py::class_<Masking>(m, "Masking")
      .def(py::init<double, Key, Index>(), "rate"_a, "seed"_a, "first_row"_a);
  py::class_<TrainingRows>(m, "TrainingRows")
      .def(py::init<const UserMatrix&, const FeatureMap&, const py::array&, Index, const Array<>&,
                    const Masking&>(),
           "x"_a, "map"_a, "targets"_a.noconvert(), "n_outputs"_a, "weights"_a.noconvert(),
           "masking"_a, keep_alive<1, 2>(), keep_alive<1, 3>(), keep_alive<1, 4>(),
           keep_alive<1, 6>())
      .def("keys",
           [](const TrainingRows& rows) {
             std::vector<Key> keys(rows.mapped.x().n_rows);
             without_gil([&] {
               for (Index row : rows.examples.rows()) keys[row] = rows.examples.key(row);
             });
             return py::array(std::ssize(keys), keys.data());
           })
      .def("set_grid",
           [](TrainingRows& rows, const Array<>& ends) { rows.examples.set_grid(view(ends)); })
      .def(
          "set_related",
          [](TrainingRows& rows, const Array<Index>& representatives, const Array<>& held_weights) {
            rows.examples.set_related(elements(representatives), elements(held_weights));
          },
          "representatives"_a.noconvert(), "held_weights"_a.noconvert(), keep_alive<1, 2>(),
          keep_alive<1, 3>());
  py::class_<Penalty>(m, "Penalty")
      .def(py::init([](const std::vector<double>& alphas, double expected_dropout) {
             require(!alphas.empty(), "expected an alpha for each target");
             return Penalty{std::ranges::min(alphas), expected_dropout, alphas};
           }),
           "alpha"_a, "expected_dropout"_a)
      .def(py::init([](std::optional<double> alpha, double expected_dropout,
                       const std::vector<double>& choices) {
             const auto is_penalty = [](double each) { return each >= 0 && std::isfinite(each); };
             require(choices.empty() || (!alpha && std::ranges::all_of(choices, is_penalty)),
                     "the choices of alpha take its place, and are finite and at least 0");
             return Penalty{alpha, expected_dropout, {}, choices};
           }),
           "alpha"_a, "expected_dropout"_a, "choices"_a = py::tuple())
      .def_property_readonly("least", least_alpha);
  py::class_<Task>(m, "Task")
      .def(py::init([](bool classifies, bool fit_intercept, bool calibrates, bool multilabel) {
             return Task{classifies || multilabel, fit_intercept, calibrates, false, multilabel};
           }),
           "classifies"_a, "fit_intercept"_a, "calibrates"_a, "multilabel"_a = false)
      .def_readonly("calibrates", &Task::calibrates);
  py::class_<FitShape>(m, "FitShape")
      .def(py::init<Index, Index, Index, Index>(), "n_rows"_a, "n_features"_a, "n_neurons"_a,
           "n_outputs"_a)
      .def_readonly("n_neurons", &FitShape::n_neurons)
      .def_readonly("n_outputs", &FitShape::n_outputs)
      .def("under", [](const FitShape& shape, const std::vector<Penalty>& penalties,
                       double mask_rate) { return shape.under(penalties, mask_rate); })
      .def("in_parts", &FitShape::in_parts);
}

void bind_results(py::module_& m) {
  using E = const Evidence&;
  py::enum_<Form>(m, "Form")
      .value("none", Form::kNone)
      .value("scatter", Form::kScatter)
      .value("triangle", Form::kTriangle);
  py::class_<Evidence>(m, "Evidence")
      .def(py::init(&stored_evidence), "n_neurons"_a, "n_rows"_a, "mask_rate"_a, "keys"_a,
           "weights"_a, "sample"_a, "complete"_a, "form"_a, "weight"_a, "mean"_a, "moments"_a)
      .def_readonly("n_neurons", &Evidence::n_neurons)
      .def_readonly("n_rows", &Evidence::n_rows)
      .def_readonly("mask_rate", &Evidence::mask_rate)
      .def_property_readonly("n_outputs", &Evidence::n_outputs)
      .def_property_readonly("complete", [](E e) { return e.sample.complete; })
      .def_property_readonly("form", [](E e) { return e.summary.form; })
      .def_property_readonly("weight", [](E e) { return e.summary.weight; })
      .def_property_readonly("keys",
                             inner_array<Evidence>([](E e) -> auto& { return e.sample.keys; }))
      .def_property_readonly("weights",
                             inner_array<Evidence>([](E e) -> auto& { return e.sample.weights; }))
      .def_property_readonly("sample",
                             inner_array<Evidence>([](E e) -> auto& { return e.sample.columns; }))
      .def_property_readonly("mean",
                             inner_array<Evidence>([](E e) -> auto& { return e.summary.mean; }))
      .def_property_readonly("moments",
                             inner_array<Evidence>([](E e) -> auto& { return e.summary.moments; }));

  py::class_<Link>(m, "Link")
      .def(py::init<double, double, std::vector<double>, std::vector<double>>(), "linear"_a,
           "logarithmic"_a, "slopes"_a = py::tuple(), "offsets"_a = py::tuple())
      .def_readonly("slopes", &Link::slopes)
      .def_readonly("offsets", &Link::offsets)
      .def_readonly("linear", &Link::linear)
      .def_readonly("logarithmic", &Link::logarithmic);
  using R = const Readout&;
  py::class_<Readout>(m, "Readout")
      .def_property_readonly(
          "weights",
          [](R r) { return to_array(transposed(r.solution.weights)).attr("T").cast<py::array>(); })
      .def_property_readonly(
          "intercept",
          [](R r) { return py::array(r.solution.intercept.rows, r.solution.intercept.data); })
      .def_property_readonly("alphas", [](R r) { return r.solution.penalties; })
      .def_readonly("link", &Readout::link)
      .def_readonly("amplification", &Readout::amplification);
  py::class_<Trial>(m, "Trial")
      .def_readonly("alphas", &Trial::alphas)
      .def_readonly("link", &Trial::link)
      .def_property_readonly("outputs",
                             inner_array<Trial>([](const Trial& t) -> auto& { return t.outputs; }));
  using T = const Trials&;
  py::class_<Trials>(m, "Trials")
      .def(
          "__getitem__", [](T t, std::size_t k) -> auto& { return t.trials.at(k); },
          py::return_value_policy::reference_internal)
      .def_readonly("trace", &Trials::trace)
      .def_property_readonly("rows", inner_array<Trials>([](T t) -> auto& { return t.rows; }))
      .def_property_readonly("weights",
                             inner_array<Trials>([](T t) -> auto& { return t.weights; }));
}

void bind_evidence(py::module_& m) {
  const py::call_guard<py::gil_scoped_release> released;
  m.def("merge", py::overload_cast<Team&, const Evidence&, const Evidence&, Index>(merge),
        released);
  m.def("discounted", discounted, released);
  m.def("coarse_moments",
        [](Team& team, const Array<>& factor, const Array<>& remainder, const Array<>& cross) {
          const ConstView f = view(factor), d = view(remainder), c = view(cross);
          return to_array(without_gil([&] { return coarse_moments(team, f, d, c); }));
        });
  m.def(
      "gather",
      [](Team& team, const TrainingRows& rows, Index capacity) {
        return gather(team, rows.examples, capacity);
      },
      released);
  m.def(
      "gather_triangle",
      [](Team& team, const TrainingRows& rows) { return gather_triangle(team, rows.examples); },
      released);
  m.def("sampled_keys",
        [](const Array<Key>& keys, const Array<Index>& labels, Index n_classes, Index capacity) {
          const auto chosen = without_gil(
              [&] { return sampled_keys(elements(keys), elements(labels), n_classes, capacity); });
          return py::array(std::ssize(chosen), chosen.data());
        });
  m.def(
      "with_sampled_groups",
      [](Team& team, const Evidence& evidence, const TrainingRows& rows, Index capacity) {
        require_same_shape(evidence, rows.examples.n_neurons(), rows.examples.n_outputs());
        return Evidence{evidence.n_neurons, evidence.n_rows, evidence.mask_rate,
                        draw_groups(team, rows.examples, capacity),
                        copy_summary(team, evidence.summary)};
      },
      released);
  m.def(
      "with_groups",
      [](Team& team, const Evidence& evidence, std::vector<Index> groups,
         std::vector<double> held_weights) {
        for (std::size_t count : {groups.size(), held_weights.size()}) {
          require(count == 0 || Index(count) == evidence.sample.size(),
                  "each member of the sample needs a group");
        }
        Evidence grouped = copy_evidence(team, evidence);
        grouped.groups = std::move(groups);
        grouped.held_weights = std::move(held_weights);
        return grouped;
      },
      released);
  m.attr("kept_rows") = kKeptRows;
}

auto as_tuple(Fit fit) {
  return std::tuple(std::move(fit.readout), std::move(fit.evidence), std::move(fit.trace));
}

// Each callback makes a pass over the blocks, and returns their merged evidence.
auto fit_blocks(Team& team, Index n_rows, Index n_neurons, const py::function& evidence_of,
                const py::function& triangle_of, const Penalty& penalty, const Task& task) {
  const auto call = [&](const py::function& pass, auto... arguments) {
    const py::gil_scoped_acquire acquired;
    const py::object found = pass(arguments...);
    const Evidence& evidence = found.cast<const Evidence&>();
    require(evidence.n_neurons == n_neurons, "a pass gave evidence of other neurons");
    return without_gil([&] { return copy_evidence(team, evidence); });
  };
  const Source source{n_rows, n_neurons,
                      [&](Index capacity) { return call(evidence_of, capacity); },
                      [&] { return call(triangle_of).summary; }};
  return as_tuple(without_gil([&] { return fit(team, source, penalty, task); }));
}

void bind_fitting(py::module_& m) {
  const py::call_guard<py::gil_scoped_release> released;
  m.def(
      "fit",
      [](Team& team, const TrainingRows& rows, const Penalty& penalty, const Task& task) {
        return as_tuple(fit(team, rows.examples, penalty, task));
      },
      released);
  m.def("fit_blocks", fit_blocks);
  m.def("fit_bytes", fit_bytes);
  m.def(
      "add_batch",
      [](Team& team, const Evidence* earlier, const TrainingRows& batch,
         std::optional<double> alpha) {
        Trace trace;
        Evidence evidence = add_batch(team, earlier, batch.examples, alpha, &trace);
        return std::pair(std::move(evidence), std::move(trace));
      },
      released);
  m.def(
      "solve_evidence",
      [](Team& team, const Evidence& evidence, const Penalty& penalty, const Task& task) {
        Trace trace;
        Readout readout = solve_evidence(team, evidence, penalty, task, &trace);
        return std::pair(std::move(readout), std::move(trace));
      },
      released);
}

void bind_searching(py::module_& m) {
  m.def("shares_folds", [](Index n_folds, Index n_outputs, const std::vector<Penalty>& penalties,
                           double mask_rate, const Task& task) {
    return shares_folds(n_folds, n_outputs, penalties, mask_rate, task);
  });
  m.def("try_folds",
        [](Team& team, const TrainingRows& rows, const Array<Index>& fold_ids,
           const Array<Index>& widths, const std::vector<Penalty>& penalties, const Task& task) {
          const Indices folds = elements(fold_ids), sizes = elements(widths);
          return without_gil(
              [&] { return try_folds(team, rows.examples, folds, sizes, penalties, task); });
        });
  m.def("try_layer",
        [](Team& team, const TrainingRows& rows, const Array<Index>& test_rows,
           const Array<Index>& widths, const std::vector<Penalty>& penalties, const Task& task) {
          const std::vector<Index> test = chosen_rows(rows.mapped.x(), test_rows);
          const Indices sizes = elements(widths);
          return without_gil([&] {
            return try_layer(team, rows.mapped, rows.examples, test, sizes, penalties, task);
          });
        });
  m.def("try_layer_bytes", try_layer_bytes);
  m.def("try_folds_bytes",
        [](const FitShape& shape, const std::vector<Index>& widths, Index n_penalties,
           const std::vector<Index>& fold_sizes, int threads) {
          return try_folds_bytes(shape, widths, n_penalties, fold_sizes, threads);
        });
}

Array<> predict_rows(Team& team, const UserMatrix& x, const FeatureMap& map, const Array<>& weights,
                     const Array<>& intercept, bool single) {
  const ConstView b = view(weights), c = view(intercept);
  require(c.rows == b.rows, "the output weights and the intercept differ in their outputs");
  return to_array(without_gil([&] {
    return predict(team, MappedRows(x, map), first_indices(x.n_rows), b, c.data, single);
  }));
}

const Bindings bindings([](py::module_& m) {
  bind_arguments(m);
  bind_results(m);
  bind_evidence(m);
  bind_fitting(m);
  bind_searching(m);
  m.def("predict", predict_rows);
  m.def(
      "level_ties", [](Array<>& outputs) { level_ties(mutable_view(outputs)); },
      "outputs"_a.noconvert());
  m.def("probabilities", [](Team& team, const Link& link, const Array<>& outputs) {
    const ConstView o = view(outputs);
    return to_array(without_gil([&] { return probabilities(team, link, o); }));
  });
});

}  // namespace
}  // namespace fastelm::python::for_readout
