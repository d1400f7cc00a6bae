#include "fastelm/evidence/safe_sums.hpp"
#include "features.hpp"

namespace fastelm::python::for_sums {
namespace {

// None, or the number of distinct rows and their sums: evidence, or the fields of coarse ones.
py::object sums_to_keep(Team& team, const Evidence& evidence, const Array<>& weights,
                        const Provenance& provenance) {
  const ConstView b = view(weights);
  auto safe = without_gil([&] { return safe_sums(team, evidence, b, provenance); });
  if (!safe) return py::none();
  if (auto* exact = std::get_if<Evidence>(&safe->sums)) {
    return py::make_tuple(safe->n_distinct, std::move(*exact));
  }
  auto& [weight, mean, moments] = std::get<CoarseSums>(safe->sums);
  const py::tuple fields =
      py::make_tuple(weight, to_array(std::move(mean)), to_array(std::move(moments.factor)),
                     to_array(std::move(moments.remainder)), to_array(std::move(moments.cross)));
  return py::make_tuple(safe->n_distinct, fields);
}

const Bindings bindings([](py::module_& m) {
  py::class_<Provenance>(m, "Provenance")
      .def(py::init<bool, Index, bool, double, double, double>(), "classifies"_a, "n_earlier"_a,
           "earlier_exact"_a, "forgetting"_a, "remembered_per_sampled"_a, "expected_dropout"_a);
  m.def("safe_sums", sums_to_keep);
});

}  // namespace
}  // namespace fastelm::python::for_sums
