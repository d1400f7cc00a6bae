#include "guided.hpp"

py::dict fastelm::python::describe(guided::ErrorModel errors) {
  py::object by_columns = py::none();
  if (!errors.by_columns.groups.empty()) by_columns = describe(std::move(errors.by_columns));
  return py::dict("scores"_a = to_vector(errors.scores), "weights"_a = to_vector(errors.weights),
                  "n_rows"_a = errors.n_rows, "knots"_a = to_vector(errors.knots),
                  "levels"_a = to_array(std::move(errors.levels)), "by_columns"_a = by_columns);
}
