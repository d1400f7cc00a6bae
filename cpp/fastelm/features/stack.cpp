#include "fastelm/features/stack.hpp"

namespace fastelm {

StackedNeurons::StackedNeurons(std::vector<std::shared_ptr<const Neurons>> layers, bool shows_all)
    : layers_(std::move(layers)), shows_all_(shows_all) {
  if (layers_.empty()) throw std::invalid_argument("a stack needs at least one layer");
  Index n_below = n_inputs();
  for (const auto& layer : layers_) {
    if (layer->n_inputs() != n_below) {
      throw std::invalid_argument("a layer needs an input for each neuron of the one below it");
    }
    n_below = layer->count();
    total_ += n_below;
  }
}

void StackedNeurons::fill(ConstView x, View out) const {
  // Layers that are not shown take turns at two buffers: one holds the inputs, one the outputs.
  Matrix buffers[2];
  for (Index k = 0, first = 0; k < std::ssize(layers_); first += layers_[k++]->count()) {
    const Index size = layers_[k]->count();
    View outputs = shows_all_ ? out.row_range(first, size) : out;
    if (!shows_all_ && k + 1 < std::ssize(layers_)) {
      buffers[k % 2] = Matrix(size, x.cols);
      outputs = buffers[k % 2].view();
    }
    layers_[k]->fill(x, outputs);
    x = outputs;
  }
}

}  // namespace fastelm
