// Radial neurons, exp(-|P x - c|), which fade with the distance from their centres c.
#pragma once

#include "fastelm/features/neurons.hpp"
#include "fastelm/simd/neurons.hpp"

namespace fastelm {

using simd::neurons::Norm;

// out(c, i) = exp(-|points(:, i) - centres(c, :)|), on the calling thread. T is float or double.
template <class T>
void radial_block(BasicView<const T> centres, Norm norm, BasicView<const T> points,
                  BasicView<T> out);

// `centres` is count x r. The projection P is r x n_inputs, or empty for the identity. Both arrays
// must outlive the neurons.
class RadialNeurons final : public Neurons {
 public:
  RadialNeurons(ConstView projection, ConstView centres, Norm norm);

  Index n_inputs() const override { return projection_.empty() ? centres_.cols : projection_.cols; }
  Index count() const override { return centres_.rows; }
  void fill(ConstView x, View out) const override;

  ConstView projection() const { return projection_; }
  ConstView centres() const { return centres_; }
  Norm norm() const { return norm_; }

 private:
  ConstView projection_, centres_;
  Norm norm_;
};

}  // namespace fastelm
