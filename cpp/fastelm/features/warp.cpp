#include "fastelm/features/warp.hpp"

#include <cmath>

#include "fastelm/features/sparse_hinges.hpp"

namespace fastelm {

WarpedNeurons::WarpedNeurons(Index n_inputs, const Warp& warp, const Subtraction& subtraction,
                             std::shared_ptr<const Neurons> inner)
    : n_inputs_(n_inputs), warp_(warp), subtraction_(subtraction), inner_(std::move(inner)) {
  const Index count = std::ssize(warp.columns);
  const auto is_input = [&](Index j) { return j >= 0 && j < n_inputs; };
  if (warp.knots.rows < 2 || warp.knots.rows != warp.levels.rows || warp.knots.cols != count ||
      warp.levels.cols != count || inner_->n_inputs() != count ||
      !std::ranges::all_of(warp.columns, is_input)) {
    throw std::invalid_argument("a warp's columns, knots, levels and neurons do not fit together");
  }
  const auto& [others, factors] = subtraction;
  if (others.size() != factors.size() || (!others.empty() && std::ssize(others) != count) ||
      !std::ranges::all_of(others, is_input)) {
    throw std::invalid_argument("each of a warp's columns needs another to subtract, and a factor");
  }
  const Layer<double>* layer = inner_->as_layer();
  if (layer && layer->activation.name() == std::string_view("softplus")) {
    hinges_ = std::make_shared<SparseHinges>(*layer);
  }
}

Matrix WarpedNeurons::warped(ConstView x) const {
  Matrix result(warp_.n_outputs(), x.cols);
  for (Index j = 0; j < result.rows; ++j) {
    const double factor = subtraction_.factors.empty() ? 0 : subtraction_.factors[j];
    for (Index i = 0; i < x.cols; ++i) {
      const double value = x(warp_.columns[j], i);
      const double other = factor == 0 ? 0 : x(subtraction_.others[j], i);
      if (!std::isfinite(value) || !std::isfinite(other))
        throw HiddenOverflow("X holds a NaN or an infinity");
      result(j, i) = warp_.at(j, value - factor * other);
    }
  }
  return result;
}

}  // namespace fastelm
