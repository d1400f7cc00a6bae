// Training rows as the bindings take them.
#pragma once

#include "fastelm/evidence/examples.hpp"
#include "features.hpp"

namespace fastelm::python {

// Weighted training rows under a feature map. It refers to its own member, and so cannot move.
struct TrainingRows {
  TrainingRows(const UserMatrix& x, const FeatureMap& map, const py::array& targets,
               Index n_outputs, const Array<>& weights, const Masking& masking)
      : mapped(x, map),
        examples(mapped, checked(targets, n_outputs, weights), weights.data(), masking) {}
  TrainingRows(TrainingRows&&) = delete;

  // Labels (N,) or T' (M, N).
  Targets checked(const py::array& targets, Index n_outputs, const Array<>& weights) const {
    const bool labelled = py::isinstance<Array<Index>>(targets);
    require(labelled || py::isinstance<Array<>>(targets), "expected contiguous labels or targets");
    require(n_outputs > 0 && weights.size() == mapped.x().n_rows &&
                targets.size() == weights.size() * (labelled ? 1 : n_outputs),
            "X, the targets and the weights differ in their number of rows");
    if (labelled) return {n_outputs, static_cast<const Index*>(targets.data())};
    return {n_outputs, nullptr, static_cast<const double*>(targets.data())};
  }

  MappedRows mapped;
  Examples examples;
};

}  // namespace fastelm::python
