#include "guided.hpp"

py::dict fastelm::python::describe(guided::ErrorModel errors) {
  return py::dict("residuals"_a = to_vector(errors.residuals),
                  "weights"_a = to_vector(errors.weights));
}
