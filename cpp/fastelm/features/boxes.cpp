#include "fastelm/features/boxes.hpp"

#include <cmath>

namespace fastelm {

BoxNeurons::BoxNeurons(Index n_inputs, BasicView<const Index> inputs, ConstView thresholds,
                       ConstView slopes)
    : n_inputs_(n_inputs), inputs_(inputs), thresholds_(thresholds), slopes_(slopes) {
  const auto same_shape = [&](ConstView a) {
    return a.rows == inputs.rows && a.cols == inputs.cols;
  };
  bool valid = same_shape(thresholds) && same_shape(slopes);
  for (Index k = 0; k < inputs.cols; ++k) {
    for (Index p = 0; p < inputs.rows; ++p)
      valid &= std::uint64_t(inputs(p, k)) < std::uint64_t(n_inputs);
  }
  if (!valid) throw std::invalid_argument("each wall needs an input, a threshold and a slope");
}

void BoxNeurons::fill(ConstView x, View out) const {
  const Index n_nests = inputs_.rows;
  for (Index i = 0; i < x.cols; ++i) {
    const double* row = x.column(i);
    for (Index k = 0; k < inputs_.cols; ++k) {
      const Index* input = inputs_.column(k);
      const double *threshold = thresholds_.column(k), *slope = slopes_.column(k);
      double* h = out.column(i) + k * n_nests;
      for (Index p = 0; p < n_nests; ++p) {
        const double z = (row[input[p]] - threshold[p]) * slope[p];
        h[p] = 0.5 * (std::abs(z) - std::abs(z - 1) + 1);  // z clipped to [0, 1], with no branch
      }
      for (Index p = 0; k > 0 && p < n_nests; ++p) h[p] *= h[p - n_nests];
    }
  }
}

}  // namespace fastelm
