#include "fastelm/features/kernel.hpp"
#include "fastelm/linalg/pivoted_cholesky.hpp"
#include "fastelm/rows/ranks.hpp"
#include "fastelm/simd/hash.hpp"
#include "features.hpp"

namespace fastelm::python::for_kernel {
namespace {

py::array row_keys(Team& team, const UserMatrix& x, const Array<Index>& rows, std::uint64_t seed) {
  const Indices chosen = elements(rows);
  require(std::ranges::all_of(chosen, [&](Index row) { return row >= 0 && row < x.n_rows; }),
          "expected rows of X");
  std::vector<std::uint64_t> keys = without_gil([&] { return rank_keys(team, x, chosen); });
  for (std::uint64_t& key : keys) key = simd::mix(key, Index(seed));
  return py::array(std::ssize(keys), keys.data());
}

py::tuple factor_in_place(Team& team, Array<>& symmetric, double least) {
  const View a = mutable_view(symmetric);
  require(a.rows == a.cols, "expected a square matrix");
  std::vector<Index> order;
  const Index rank = without_gil([&] { return pivoted_cholesky(team, a, least, order); });
  return py::make_tuple(rank, py::array(std::ssize(order), order.data()));
}

const Bindings bindings([](py::module_& m) {
  py::enum_<Kernel>(m, "Kernel")
      .value("poly", Kernel::kPolynomial)
      .value("sigmoid", Kernel::kSigmoid)
      .value("cosine", Kernel::kCosine)
      .value("rbf", Kernel::kRbf)
      .value("laplacian", Kernel::kLaplacian)
      .value("additive_chi2", Kernel::kAdditiveChi2)
      .value("chi2", Kernel::kChi2);
  m.def(
      "kernel_neurons",
      [](const Array<>& centres, Kernel kernel, double factor, double constant,
         Index degree) -> std::shared_ptr<Neurons> {
        return std::make_shared<KernelNeurons>(KernelFormula{kernel, factor, constant, degree},
                                               view(centres));
      },
      "centres"_a.noconvert(), "kernel"_a, "factor"_a, "constant"_a, "degree"_a,
      py::keep_alive<0, 1>());
  m.def(
      "whitened_neurons",
      [](std::shared_ptr<Neurons> inner, const Array<>& triangle) -> std::shared_ptr<Neurons> {
        return std::make_shared<WhitenedNeurons>(std::move(inner), view(triangle));
      },
      "inner"_a, "triangle"_a.noconvert(), py::keep_alive<0, 1>(), py::keep_alive<0, 2>());
  m.def("row_keys", row_keys);
  m.def("pivoted_cholesky", factor_in_place, "team"_a, "symmetric"_a.noconvert(), "least"_a);
});

}  // namespace
}  // namespace fastelm::python::for_kernel
