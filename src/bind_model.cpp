#include "fastelm/features/statistics.hpp"
#include "fastelm/readout/predict.hpp"
#include "fastelm/readout/search.hpp"
#include "model_views.hpp"

namespace fastelm::python {
namespace {

using namespace py::literals;

py::tuple link_fields(const readout::Link& link) {
  return py::make_tuple(link.linear, link.logarithmic);
}

py::dict readout_fields(const readout::Readout& readout) {
  const readout::Solution& solution = readout.solution;
  return py::dict("weights"_a = to_array(transposed(solution.weights)).attr("T"),
                  "intercept"_a = py::array(solution.intercept.rows, solution.intercept.data),
                  "alpha"_a = solution.penalty, "link"_a = link_fields(readout.link),
                  "amplification"_a = readout.amplification);
}

Array<> column_statistics(Team& team, py::handle x, const Array<>& weights) {
  const auto features = features_view(x);
  require(weights.size() == features.n_rows && features.n_columns > 0,
          "expected a weight for each row of X, and at least one column");
  const auto each = elements(weights);
  return to_array(without_gil([&] { return fastelm::column_statistics(team, features, each); }));
}

Array<> predict(Team& team, py::handle x, const py::tuple& network_parts, const Array<>& weights,
                const Array<>& intercept, bool single) {
  const auto features = features_view(x);
  const auto network = network_view(network_parts);
  const ConstView b = view(weights), c = view(intercept);
  require(c.rows == b.rows, "the output weights and the intercept differ in their outputs");
  return to_array(without_gil([&] {
    return readout::predict(team, {features, network}, fastelm::all_rows(features.n_rows), b,
                            c.data, single);
  }));
}

Array<> hidden_outputs(Team& team, py::handle x, const py::tuple& network_parts) {
  const auto features = features_view(x);
  const auto network = network_view(network_parts);
  return to_array(without_gil([&] {
    return fastelm::hidden_outputs(team, {features, network}, fastelm::all_rows(features.n_rows));
  }));
}

Array<> probabilities(Team& team, std::pair<double, double> link, const Array<>& outputs) {
  const ConstView o = view(outputs);
  return to_array(
      without_gil([&] { return readout::probabilities(team, {link.first, link.second}, o); }));
}

py::tuple fit(Team& team, py::handle x, const py::tuple& network_parts, const py::tuple& row_parts,
              py::handle penalty_parts, const py::tuple& task_parts) {
  const auto features = features_view(x);
  const auto network = network_view(network_parts);
  const TrainingRows rows(row_parts, features.n_rows);
  const auto penalty = penalty_from(penalty_parts);
  const auto task = task_from(task_parts);
  readout::Fit result = without_gil([&] {
    const Inputs inputs(features, network);
    return readout::fit(team, rows.examples(inputs), penalty, task);
  });
  return py::make_tuple(readout_fields(result.readout),
                        evidence_fields(std::move(result.evidence)));
}

py::dict add_batch(Team& team, py::handle x, const py::tuple& network_parts,
                   const py::tuple& row_parts, const std::optional<py::dict>& earlier) {
  const auto features = features_view(x);
  const auto network = network_view(network_parts);
  const TrainingRows rows(row_parts, features.n_rows);
  readout::Evidence evidence = earlier ? evidence_from(*earlier) : readout::Evidence{};
  without_gil([&] {
    const Inputs inputs(features, network);
    readout::add_batch(team, evidence, rows.examples(inputs));
  });
  return evidence_fields(std::move(evidence), readout::kKeptRows);
}

py::dict solve_evidence(Team& team, const py::dict& fields, py::handle penalty_parts,
                        const py::tuple& task_parts) {
  const readout::Evidence evidence = evidence_from(fields);
  require(evidence.summary.form == readout::Form::kTriangle, "expected evidence from add_batch");
  const auto penalty = penalty_from(penalty_parts);
  const auto task = task_from(task_parts);
  return readout_fields(without_gil([&] {
    return readout::solve_readouts(team, evidence, evidence.n_neurons, {&penalty, 1}, task).value();
  })[0]);
}

// For each layer, the reason why it overflowed or (rows, weights, [(alpha, link, outputs)]).
py::list try_layers(Team& team, py::handle x, const std::vector<py::tuple>& network_parts,
                    const py::tuple& row_parts, const Array<Index>& test_rows,
                    const Array<Index>& widths, const py::list& penalty_parts,
                    const py::tuple& task_parts) {
  const auto features = features_view(x);
  const TrainingRows rows(row_parts, features.n_rows);
  const auto task = task_from(task_parts);
  const Indices test = elements(test_rows), sizes = elements(widths);
  for (Index row : test) require(row >= 0 && row < features.n_rows, "a test row is not in X");
  std::vector<fastelm::Network> networks;
  for (const py::tuple& parts : network_parts) networks.push_back(network_view(parts));
  std::vector<readout::Penalty> penalties;
  for (py::handle parts : penalty_parts) penalties.push_back(penalty_from(parts));

  std::vector<readout::Trials> results(networks.size());
  std::vector<std::string> failures(networks.size());
  without_gil([&] {
    team.parallel_for(std::ssize(networks), [&](Index k) {
      try {
        const Inputs inputs(features, networks[k]);
        results[k] = try_layer(team, inputs, rows.examples(inputs), test, sizes, penalties, task);
      } catch (const HiddenOverflow& error) {
        failures[k] = error.what();
      }
    });
  });

  py::list layers;
  for (std::size_t k = 0; k < results.size(); ++k) {
    auto& [trials, left_out, weights] = results[k];
    py::list tried;
    for (readout::Trial& trial : trials) {
      tried.append(py::make_tuple(trial.alpha, link_fields(trial.link),
                                  to_array(std::move(trial.outputs)).attr("T")));
    }
    const py::tuple done = py::make_tuple(py::array(std::ssize(left_out), left_out.data()),
                                          py::array(std::ssize(weights), weights.data()), tried);
    layers.append(failures[k].empty() ? py::object(done) : py::str(failures[k]));
  }
  return layers;
}

const Bindings bindings([](py::module_& m) {
  m.def("column_statistics", column_statistics);
  m.def("predict", predict);
  m.def("hidden_outputs", hidden_outputs);
  m.def("probabilities", probabilities);
  m.def("fit", fit);
  m.def("add_batch", add_batch);
  m.def("solve_evidence", solve_evidence);
  m.def("try_layers", try_layers);
});

}  // namespace
}  // namespace fastelm::python
