#include "fastelm/models/kernel/model.hpp"
#include "rows.hpp"

namespace fastelm::python::for_kernel {
namespace {

// `targets` are labels (N,) or T' (M, N). `approve` takes the fields of a `Demand`.
kernel::Model fit_kernel(Team& team, const UserMatrix& x, const py::array& targets, Index n_outputs,
                         const Array<>& weights, const std::optional<Array<Index>>& sources,
                         const std::optional<Array<bool>>& indicators, kernel::Settings settings,
                         const py::function& approve) {
  const bool labelled = py::isinstance<Array<Index>>(targets);
  require(labelled || py::isinstance<Array<>>(targets), "expected contiguous labels or targets");
  require(targets.size() == x.n_rows * (labelled ? 1 : n_outputs),
          "expected a target for each row");
  const Targets known{n_outputs, labelled ? static_cast<const Index*>(targets.data()) : nullptr,
                      labelled ? nullptr : static_cast<const double*>(targets.data())};
  const kernel::TrainingSet rows{x, known, elements(weights), each_of(x.n_columns, sources),
                                 each_of(x.n_columns, indicators)};
  settings.approve = [&](const kernel::Demand& demand) {
    const py::gil_scoped_acquire gil;
    approve(demand.n_centres, demand.exact, demand.bytes);
  };
  return without_gil([&] { return kernel::fit(team, rows, settings); });
}

const Bindings bindings([](py::module_& m) {
  py::enum_<KernelKind>(m, "KernelKind")
      .value("rbf", KernelKind::kRbf)
      .value("laplacian", KernelKind::kLaplacian)
      .value("linear", KernelKind::kLinear)
      .value("poly", KernelKind::kPolynomial)
      .value("sigmoid", KernelKind::kSigmoid)
      .value("cosine", KernelKind::kCosine)
      .value("chi2", KernelKind::kChi2)
      .value("additive_chi2", KernelKind::kAdditiveChi2);
  py::class_<Kernel>(m, "Kernel").def(py::init<KernelKind, double, Index, double>());
  m.def("prepared_centres", [](const Kernel& kernel, const Array<>& centres) {
    return to_array(prepared_centres(kernel, view(centres)));
  });
  m.def(
      "kernel_neurons",
      [](const Kernel& kernel, const Array<>& prepared) -> std::shared_ptr<Neurons> {
        return std::make_shared<KernelNeurons>(kernel, view(prepared));
      },
      "kernel"_a, "prepared"_a.noconvert(), py::keep_alive<0, 2>());

  py::class_<kernel::Settings>(m, "KernelSettings")
      .def(py::init<KernelKind, std::optional<double>, Index, double, std::vector<double>,
                    std::optional<Index>, bool, Scale, Key>(),
           "kind"_a, "gamma"_a, "degree"_a, "coef0"_a, "alphas"_a, "most_centres"_a,
           "fit_intercept"_a, "scale"_a, "seed"_a);
  using Fitted = const kernel::Model&;
  py::class_<kernel::Model>(m, "KernelModel")
      .def_readonly("scaler", &kernel::Model::scaler)
      .def_readonly("readout", &kernel::Model::readout)
      .def_property_readonly("gamma", [](Fitted model) { return model.kernel.gamma; })
      .def_property_readonly("centres",
                             [](Fitted model) { return to_array(copy_of(model.centres)); });
  m.def("fit_kernel", fit_kernel);
});

}  // namespace
}  // namespace fastelm::python::for_kernel
