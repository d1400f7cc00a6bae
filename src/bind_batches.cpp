#include "column_statistics.hpp"
#include "fastelm/models/elm/batches.hpp"
#include "fastelm/models/elm/running.hpp"
#include "fastelm/selection/sharing.hpp"
#include "training_rows.hpp"

namespace fastelm::python::for_batches {
namespace {

using namespace elm;
using namespace statistics_tuple;

// `bounds` is d x 2. A NaN lies within none.
bool lies_within(const UserMatrix& x, const Array<>& bounds) {
  const ConstView ends = view(bounds);
  require(!x.sparse() && ends.rows == x.n_columns && ends.cols == 2, "expected bounds for X");
  bool within = true;
  for (Index row = 0; row < x.n_rows; ++row) {
    x.for_entries(row, [&](Index j, double v) { within &= v >= ends(j, 0) && v <= ends(j, 1); });
  }
  return within;
}

// The current statistics with more rows, and whether their scaling departs from the reviewed one.
std::pair<Statistics, bool> drifted(Team& team, const Statistics& reviewed,
                                    const Statistics& current, const UserMatrix& x,
                                    const Array<>& weights, Scale scale,
                                    const std::optional<Array<bool>>& indicators, double error) {
  const Index d = x.n_columns;
  const auto each = each_of(x.n_rows, weights);
  const ColumnStatistics all = merged(
      from_python(current, d), without_gil([&] { return column_statistics(team, x, each); }));
  const auto marks = each_of(d, indicators);
  const Scaler before = Scaler::of_statistics(from_python(reviewed, d), scale, marks);
  const Scaler after = Scaler::of_statistics(all, scale, marks);
  return {to_python(all), selection::departs_from({after.offset, after.spread},
                                                  {before.offset, before.spread}, error)};
}

const Bindings bindings([](py::module_& m) {
  const py::call_guard<py::gil_scoped_release> released;
  m.def("lies_within", lies_within);
  m.def("drifted", drifted);
  m.def(
      "hold_batch",
      [](Team& team, const TrainingRows& batch) { return hold_batch(team, batch.examples); },
      released);
  m.def("join_held", [](const std::vector<const Evidence*>& batches) {
    require(std::ranges::count(batches, nullptr) == 0, "expected held batches");
    return join_held(batches);
  });
  m.def(
      "add_held",
      [](Team& team, const Evidence& earlier, const Evidence& held, std::optional<double> alpha) {
        Trace trace;
        Evidence evidence = add_held(team, earlier, held, alpha, &trace);
        return std::pair(std::move(evidence), std::move(trace));
      },
      released);
  m.def(
      "with_zero_columns",
      [](Team& team, const Evidence& evidence, const std::vector<Index>& places, bool of_neurons) {
        return with_zero_columns(team, evidence, places, of_neurons);
      },
      released);
  py::class_<RunningRidge>(m, "RunningRidge")
      .def_static("of", &RunningRidge::of, released)
      .def("add", &RunningRidge::add, released)
      .def(
          "readout",
          [](const RunningRidge& ridge) {
            Trace trace;
            Readout readout = ridge.readout(&trace);
            return std::pair(std::move(readout), std::move(trace));
          },
          released);
});

}  // namespace
}  // namespace fastelm::python::for_batches
