#include "fastelm/models/elm/batches.hpp"
#include "fastelm/models/elm/running.hpp"
#include "training_rows.hpp"

namespace fastelm::python::for_batches {
namespace {

using namespace elm;

const Bindings bindings([](py::module_& m) {
  const py::call_guard<py::gil_scoped_release> released;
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
        Evidence evidence = add_held(team, &earlier, held, alpha, &trace);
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
      .def("with_rows", &RunningRidge::with_rows, released)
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
