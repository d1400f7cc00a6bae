#include "guided.hpp"

namespace fastelm::python {

// An array (3, M) of the floors, caps and softnesses, or None if no output is changed.
py::object describe(std::span<const guided::Response> responses) {
  if (std::ranges::count(responses, guided::Response{}) == std::ssize(responses)) return py::none();
  Matrix terms(3, std::ssize(responses));
  for (Index k = 0; k < terms.cols; ++k) {
    const auto [floor, cap, softness] = responses[k];
    std::ranges::copy(std::array{floor, cap, softness}, terms.column(k));
  }
  return to_array(std::move(terms));
}

namespace for_response {
namespace {

const Bindings bindings([](py::module_& m) {
  m.def("respond", [](const Array<>& terms, Array<>& outputs) {
    const ConstView own = view(terms);
    const View all = mutable_view(outputs);
    require(own.rows == 3 && own.cols == all.rows, "expected a response for each output");
    std::vector<guided::Response> responses;
    for (Index k = 0; k < own.cols; ++k) responses.push_back({own(0, k), own(1, k), own(2, k)});
    guided::respond(responses, all);
    return outputs;
  });
});

}  // namespace
}  // namespace for_response
}  // namespace fastelm::python
