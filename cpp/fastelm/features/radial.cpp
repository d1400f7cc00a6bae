#include "fastelm/features/radial.hpp"

#include "fastelm/features/neuron_kernels.hpp"
#include "fastelm/features/small_product.hpp"

namespace fastelm {

template <class T>
void radial_block(BasicView<const T> centres, Norm norm, BasicView<const T> points,
                  BasicView<T> out) {
  const simd::neurons::Radial<T> job{.points = points.data,
                                     .centres = centres.data,
                                     .out = out.data,
                                     .point_stride = points.stride,
                                     .centre_stride = centres.stride,
                                     .out_stride = out.stride,
                                     .n_points = points.cols,
                                     .n_centres = centres.rows,
                                     .n_dimensions = centres.cols,
                                     .norm = norm};
  if constexpr (std::is_same_v<T, double>) {
    neuron_kernels().radial64(job);
  } else {
    neuron_kernels().radial32(job);
  }
}

template void radial_block(ConstView, Norm, ConstView, View);
template void radial_block(BasicView<const float>, Norm, BasicView<const float>, BasicView<float>);

RadialNeurons::RadialNeurons(ConstView projection, ConstView centres, Norm norm)
    : projection_(projection), centres_(centres), norm_(norm) {
  if (!projection.empty() && projection.rows != centres.cols) {
    throw std::invalid_argument("the projection and the centres differ in their dimensions");
  }
}

void RadialNeurons::fill(ConstView x, View out) const {
  if (projection_.empty()) return radial_block<double>(centres_, norm_, x, out);
  radial_block<double>(centres_, norm_, small_product(projection_, x), out);
}

}  // namespace fastelm
