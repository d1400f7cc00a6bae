#include "fastelm/models/guided/trust/shapley.hpp"
#include "features.hpp"

namespace fastelm::python::for_explain {
namespace {

Array<> explain_rows(Team& team, const UserMatrix& x, const FeatureMap& map, const Array<>& weights,
                     const Array<>& intercept, const std::optional<Array<>>& response,
                     bool classifies, const Array<Index>& origins, Index n_origins,
                     const Array<>& background) {
  require(intercept.size() == view(weights).rows && (!response || response->size() == 3),
          "expected an intercept for each output, and at most one response");
  std::vector<guided::Response> responses;
  if (response)
    responses.push_back({response->data()[0], response->data()[1], response->data()[2]});
  const guided::ModelView model{map, view(weights), intercept.data(), responses, classifies};
  const Indices places = elements(origins);
  const ConstView rows = view(background);
  return to_array(
      without_gil([&] { return guided::explain(team, model, places, n_origins, rows, x); }));
}

const Bindings bindings([](py::module_& m) {
  m.def("explain", explain_rows, "team"_a, "x"_a, "map"_a, "weights"_a, "intercept"_a, "response"_a,
        "classifies"_a, "origins"_a, "n_origins"_a, "background"_a);
});

}  // namespace
}  // namespace fastelm::python::for_explain
