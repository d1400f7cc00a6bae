// A feature map of one layer, rounded to float32 for speed.
#pragma once

#include <optional>

#include "fastelm/features/feature_map.hpp"

namespace fastelm {

inline BasicMatrix<float> rounded(ConstView a) {
  BasicMatrix<float> result(a.rows, a.cols);
  for (Index j = 0; j < a.cols; ++j) std::copy_n(a.column(j), a.rows, result.column(j));
  return result;
}

struct FloatLayer {
  BasicMatrix<float> weights, biases, slopes;
  Layer<float> layer;  // a view of those

  // Nothing unless X is dense and the feature map is a single layer.
  static std::optional<FloatLayer> of(const MappedRows& mapped) {
    const Layer<double>* wide = mapped.n_groups() == 1 ? mapped.group(0).as_layer() : nullptr;
    if (!wide || mapped.x().sparse()) return {};
    const Index width = wide->n_neurons();
    auto w = rounded(wide->weights_transposed), b = rounded({wide->biases, width, 1, width}),
         slopes = rounded({wide->slopes, width, wide->slopes ? 1 : 0, width});
    const Layer<float> layer{w, b.data, wide->slopes ? slopes.data : nullptr, wide->activation};
    return FloatLayer{std::move(w), std::move(b), std::move(slopes), layer};
  }
};

}  // namespace fastelm
