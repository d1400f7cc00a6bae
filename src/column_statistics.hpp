// Column statistics cross as a tuple of their fields.
#pragma once

#include "fastelm/rows/statistics.hpp"
#include "rows.hpp"

namespace fastelm::python::statistics_tuple {

using Statistics = std::tuple<Array<>, Array<>, Array<>, Array<>, Array<>, double>;

inline Statistics to_python(const ColumnStatistics& s) {
  return {vector_array(s.mean),    vector_array(s.deviation), vector_array(s.minimum),
          vector_array(s.maximum), vector_array(s.nonzero),   s.weight};
}

inline ColumnStatistics from_python(const Statistics& fields, Index n_columns) {
  const auto copied = [&](const Array<>& field) {
    const auto values = each_of(n_columns, field);
    return std::vector(values.begin(), values.end());
  };
  const auto& [mean, deviation, minimum, maximum, nonzero, weight] = fields;
  return {copied(mean),    copied(deviation), copied(minimum),
          copied(maximum), copied(nonzero),   weight};
}

inline Index n_columns(const Statistics& fields) { return std::get<0>(fields).size(); }

}  // namespace fastelm::python::statistics_tuple
