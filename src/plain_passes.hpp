// The streamed routes' passes and summaries as dicts of numbers and arrays, which can be pickled.
#pragma once

#include <pybind11/stl.h>

#include "bindings.hpp"
#include "fastelm/linalg/dense.hpp"
#include "fastelm/solver/streamed/blocks.hpp"

namespace fastelm::python {

using namespace py::literals;

inline Array<> copied(ConstView a) { return to_array(copy_of(a)); }
inline Matrix matrix_at(py::handle plain, const char* name) {
  return copy_of(view(plain[name].cast<Array<>>()));
}
template <class T = Index>
T value_at(py::handle plain, const char* name) {
  return plain[name].cast<T>();
}

// The elements of column j that travel. Only a sketch has any below its diagonal.
inline Index travelling(Form form, Index rows, Index j) {
  return form == Form::kSketch ? rows : std::min(j + 1, rows);
}

inline py::dict to_plain(const Summary& summary) {
  const ConstView m = summary.moments;
  Index size = 0;
  for (Index j = 0; j < m.cols; ++j) size += travelling(summary.form, m.rows, j);
  Array<> packed(size);
  double* next = packed.mutable_data();
  for (Index j = 0; j < m.cols; ++j) {
    next = std::copy_n(m.column(j), travelling(summary.form, m.rows, j), next);
  }
  return py::dict("form"_a = int(summary.form), "weight"_a = summary.weight,
                  "mean"_a = copied(summary.mean), "rows"_a = m.rows, "cols"_a = m.cols,
                  "moments"_a = packed);
}

inline Summary summary_from(py::handle plain) {
  Summary summary{Form(value_at<int>(plain, "form")), value_at<double>(plain, "weight"),
                  matrix_at(plain, "mean"),
                  upper_storage(value_at(plain, "rows"), value_at(plain, "cols"))};
  const auto packed = value_at<Array<>>(plain, "moments");
  std::span<const double> rest = elements(packed);
  for (Index j = 0; j < summary.moments.cols; ++j) {
    const Index count = travelling(summary.form, summary.moments.rows, j);
    if (count > std::ssize(rest)) throw std::invalid_argument("a summary is cut short");
    std::ranges::copy(rest.first(count), summary.moments.column(j));
    rest = rest.subspan(count);
  }
  return summary;
}

inline py::dict to_plain(const solver::SummaryPass& pass) {
  return py::dict("kind"_a = int(pass.kind), "groups"_a = pass.groups, "centred"_a = pass.centred,
                  "origin"_a = copied(pass.origin), "whitener"_a = copied(pass.whitener),
                  "size"_a = pass.size, "width"_a = pass.width);
}

inline solver::SummaryPass summary_pass_from(py::handle plain) {
  return {solver::SummaryPass::Kind(value_at<int>(plain, "kind")),
          value_at<std::vector<Index>>(plain, "groups"),
          value_at<bool>(plain, "centred"),
          matrix_at(plain, "origin"),
          matrix_at(plain, "whitener"),
          value_at(plain, "size"),
          value_at(plain, "width")};
}

inline py::dict to_plain(const solver::NestedModels& models) {
  return py::dict("widths"_a = models.widths, "weights"_a = copied(models.weights),
                  "intercepts"_a = copied(models.intercepts));
}

inline solver::NestedModels nested_models_from(py::handle plain) {
  return {value_at<std::vector<Index>>(plain, "widths"), matrix_at(plain, "weights"),
          matrix_at(plain, "intercepts")};
}

inline py::dict to_plain(const solver::OutputPass& pass) {
  py::list models;
  for (const auto& [fold, penalty, fitted, errors] : pass.models) {
    models.append(py::dict("fold"_a = fold, "penalty"_a = penalty, "fitted"_a = to_plain(fitted),
                           "errors"_a = to_plain(errors)));
  }
  return py::dict("models"_a = models, "piece_rows"_a = pass.piece_rows,
                  "scored"_a = int(pass.scored));
}

inline solver::OutputPass output_pass_from(py::handle plain) {
  solver::OutputPass pass{
      {}, value_at(plain, "piece_rows"), solver::Scored(value_at<int>(plain, "scored"))};
  for (py::handle each : plain["models"]) {
    pass.models.push_back({value_at(each, "fold"), value_at(each, "penalty"),
                           nested_models_from(each["fitted"]), nested_models_from(each["errors"])});
  }
  return pass;
}

}  // namespace fastelm::python
