#include "fastelm/features/boxes.hpp"

#include "fastelm/features/neuron_kernels.hpp"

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

void BoxNeurons::for_tiles(ConstView x, const std::function<void(Index, ConstView)>& visit) const {
  constexpr Index kTileNests = 64;
  // Columns are whole vectors apart, since a load must wait for any store that overlaps it.
  const Index stride = ceil_div(x.cols, 8) * 8;
  Matrix rows(stride, x.rows), h(stride, kTileNests);
  transpose(x, rows.row_range(0, x.cols));
  for (Index first = 0; first < inputs_.rows; first += kTileNests) {
    const Index count = std::min(kTileNests, inputs_.rows - first);
    fastelm::fill(h, 1);
    for (Index k = 0; k < inputs_.cols; ++k) {
      neuron_kernels().apply_walls({&inputs_(first, k), &thresholds_(first, k), &slopes_(first, k),
                                    rows.data, h.column(0), count, x.cols, stride});
      visit(k * inputs_.rows + first, h.block(0, 0, x.cols, count));
    }
  }
}

void BoxNeurons::fill(ConstView x, View out) const {
  for_tiles(x, [&](Index first, ConstView h) { transpose(h, out.row_range(first, h.cols)); });
}

}  // namespace fastelm
