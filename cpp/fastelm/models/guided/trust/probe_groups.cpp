#include "fastelm/models/guided/trust/probe_groups.hpp"

#include <cmath>

#include "fastelm/features/boxes.hpp"
#include "fastelm/features/neuron_kernels.hpp"
#include "fastelm/features/radial.hpp"
#include "fastelm/features/small_product.hpp"
#include "fastelm/simd/changes.hpp"

namespace fastelm::guided {
namespace {

using simd::changes::Padded;
using State = ProbeGroup::State;

// Up to this many outputs, summing all the boxes for each beats finding those that have changed.
constexpr Index kMostOutputsToSum = 4;

const simd::changes::Kernels& kernels() {
  static const simd::changes::Kernels& chosen = FASTELM_CHOSEN(simd::changes);
  return chosen;
}

Index padded(Index count) {
  return ceil_div(count, simd::changes::kPadding) * simd::changes::kPadding;
}

Padded whole(const FloatMatrix& a) { return {a.data, a.rows, a.cols}; }

FloatMatrix padded_copy(ConstView a) {
  FloatMatrix result = FloatMatrix::zeros(padded(a.rows), a.cols);
  for (Index j = 0; j < a.cols; ++j) std::copy_n(a.column(j), a.rows, result.column(j));
  return result;
}

FloatMatrix duplicate(const FloatMatrix& a) {
  FloatMatrix result(a.rows, a.cols);
  std::copy_n(a.data, a.rows * a.cols, result.column(0));
  return result;
}

template <class T>
bool is_nonzero(BasicView<const T> a, Index column) {
  return std::any_of(a.column(column), a.column(column) + a.rows, [](T x) { return x != 0; });
}

// Divides each output's weights by the largest, which it returns. They then fit a float32.
std::vector<double> take_out_units(View weights) {
  std::vector<double> units(weights.rows);
  for (Index k = 0; k < weights.rows; ++k) {
    units[k] = max_abs(weights.row_range(k, 1));
    for (Index n = 0; n < weights.cols && units[k] > 0; ++n) weights(k, n) /= units[k];
  }
  return units;
}

// sums += a(:, input) (to - from), for each change.
void add_steps(const FloatMatrix& a, std::span<const Change> changes, State& state) {
  state.spare_columns.clear();
  state.spare_steps.clear();
  for (const auto& [input, from, to] : changes) {
    state.spare_columns.push_back(input);
    state.spare_steps.push_back(float(to - from));
  }
  kernels().add_columns(whole(a), state.spare_columns.data(), state.spare_steps.data(),
                        std::ssize(changes), state.sums.column(0));
}

// point += a(:, input) (to - from), for each change.
void move(std::vector<double>& point, ConstView a, std::span<const Change> changes) {
  for (const auto& [input, from, to] : changes) {
    for (Index k = 0; k < a.rows; ++k) point[k] += a(k, input) * (to - from);
  }
}

// Its readout has had the units taken out.
class ScaledGroup : public ProbeGroup {
 protected:
  explicit ScaledGroup(std::vector<double> units) : units_(std::move(units)) {}

  State state_of(FloatMatrix sums, std::vector<double> point = {}) const {
    FloatMatrix h = FloatMatrix::zeros(sums.rows, sums.cols);
    const std::vector<float> spare(padded(std::ssize(units_)));
    return {
        std::vector<double>(units_.size()), std::move(sums), std::move(h), point, {}, {}, spare};
  }

  template <class T>
  void set_outputs(const std::vector<T>& scaled, State& state) const {
    for (std::size_t k = 0; k < units_.size(); ++k) state.outputs[k] = units_[k] * scaled[k];
  }

  void read_out(const FloatMatrix& weights, State& state) const {
    kernels().read_out(whole(weights), state.h.data, state.spare_outputs.data());
    set_outputs(state.spare_outputs, state);
  }

 private:
  std::vector<double> units_;
};

// Its inputs may be X itself, in any units and with any offset, so it works in float64.
class LinearGroup final : public ScaledGroup {
 public:
  LinearGroup(const Layer<double>& layer, ConstView weights, std::vector<double> units)
      : ScaledGroup(std::move(units)),
        slopes_(small_product(weights, layer.weights_transposed)),
        at_zero_(small_product(weights, {layer.biases, weights.cols, 1, weights.cols})) {}

  bool reads(Index input) const override { return is_nonzero(slopes_, input); }

  State start() const override {
    return state_of({}, {at_zero_.data, at_zero_.data + at_zero_.rows});
  }

  void update(std::span<const Change> changes, State& state) const override {
    move(state.point, slopes_, changes);
    set_outputs(state.point, state);
  }

 private:
  Matrix slopes_, at_zero_;
};

class LayerGroup final : public ScaledGroup {
 public:
  LayerGroup(const Layer<double>& layer, ConstView weights, std::vector<double> units)
      : ScaledGroup(std::move(units)),
        activation_(layer.activation),
        is_softplus_(std::string_view(activation_.name()) == "softplus"),
        slopes_(padded_copy(layer.weights_transposed)),
        biases_(padded_copy({layer.biases, weights.cols, 1, weights.cols})),
        weights_(padded_copy(transposed(weights))) {}

  bool reads(Index input) const override { return is_nonzero(slopes_, input); }
  State start() const override { return state_of(duplicate(biases_)); }

  void update(std::span<const Change> changes, State& state) const override {
    add_steps(slopes_, changes, state);
    float* h = state.h.column(0);
    std::copy_n(state.sums.data, biases_.rows, h);
    if (is_softplus_) {
      neuron_kernels().softplus({h, biases_.rows, 1, biases_.rows});
    } else {
      activation_.apply<float>({.in = h, .out = h, .length = biases_.rows});
    }
    read_out(weights_, state);
  }

 private:
  Activation activation_;
  bool is_softplus_;
  FloatMatrix slopes_, biases_, weights_;
};

// The state's sums are the ramps, nests x depth.
class BoxGroup final : public ScaledGroup {
 public:
  BoxGroup(const BoxNeurons& boxes, ConstView weights, std::vector<double> units)
      : ScaledGroup(std::move(units)), n_outputs_(weights.rows), walls_(boxes.n_inputs()) {
    const Index n_nests = boxes.inputs().rows, depth = boxes.inputs().cols;
    at_zero_ = FloatMatrix::zeros(padded(n_nests), depth);
    Matrix placed = Matrix::zeros(n_outputs_, at_zero_.rows * depth);
    for (Index k = 0; k < depth; ++k) {
      copy(weights.columns(k * n_nests, n_nests), placed.columns(k * at_zero_.rows, n_nests));
      for (Index p = 0; p < n_nests; ++p) {
        if (boxes.slopes()(p, k) == 0) continue;
        Walls& own = walls_[boxes.inputs()(p, k)];
        own.thresholds.push_back(float(boxes.thresholds()(p, k)));
        own.slopes.push_back(float(boxes.slopes()(p, k)));
        own.places.push_back(std::int32_t(k * at_zero_.rows + p));
      }
    }
    weights_ = sums_all() ? padded_copy(transposed(placed)) : padded_copy(placed);
    for (const Walls& own : walls_) own.set(0, at_zero_);
  }

  bool reads(Index input) const override { return !walls_[input].places.empty(); }

  State start() const override {
    return state_of(duplicate(at_zero_), std::vector<double>(n_outputs_));
  }

  void update(std::span<const Change> changes, State& state) const override {
    for (const Change& change : changes) walls_[change.input].set(change.to, state.sums);
    const Padded ramps = whole(state.sums);
    if (sums_all()) {
      for (Index k = 0; k < n_outputs_; ++k) {
        state.point[k] = kernels().sum_boxes(ramps, weights_.column(k));
      }
    } else {
      std::ranges::fill(state.spare_outputs, 0);
      kernels().add_box_changes(ramps, whole(weights_), state.h.column(0),
                                state.spare_outputs.data());
      for (Index k = 0; k < n_outputs_; ++k) state.point[k] += state.spare_outputs[k];
    }
    set_outputs(state.point, state);
  }

 private:
  struct Walls {
    std::vector<float> thresholds, slopes;
    std::vector<std::int32_t> places;

    void set(double x, FloatMatrix& ramps) const {
      kernels().set_ramps({thresholds.data(), slopes.data(), places.data(), std::ssize(places)},
                          float(x), ramps.column(0));
    }
  };

  bool sums_all() const { return n_outputs_ <= kMostOutputsToSum; }

  Index n_outputs_;
  std::vector<Walls> walls_;  // on each input
  FloatMatrix at_zero_, weights_;
};

// The state's point is p = P x. Its sums are the Manhattan distances, or else |c|^2 - 2 c'P x,
// which is linear in x, and to which the squared Euclidean distance adds only |p|^2.
class RadialGroup final : public ScaledGroup {
 public:
  RadialGroup(const RadialNeurons& radial, ConstView weights, std::vector<double> units)
      : ScaledGroup(std::move(units)),
        projection_(radial.projection()),
        norm_(radial.norm()),
        n_dimensions_(radial.centres().cols),
        at_zero_(FloatMatrix::zeros(padded(weights.cols), 1)),
        weights_(padded_copy(transposed(weights))) {
    const ConstView centres = radial.centres();
    for (Index j = 0; j < centres.cols; ++j) {
      for (Index c = 0; c < centres.rows; ++c) {
        const double size = std::abs(centres(c, j));
        at_zero_(c, 0) += float(is_manhattan() ? size : size * size);
      }
    }
    Matrix terms = is_manhattan() || projection_.empty() ? copy_of(centres)
                                                         : small_product(centres, projection_);
    if (!is_manhattan()) scale(terms, -2);
    terms_ = padded_copy(terms);
  }

  bool reads(Index input) const override {
    return projection_.empty() || is_nonzero(projection_, input);
  }

  State start() const override {
    return state_of(duplicate(at_zero_), std::vector<double>(n_dimensions_));
  }

  void update(std::span<const Change> changes, State& state) const override {
    double squares = 0;
    if (is_manhattan()) {
      move_by_dimensions(changes, state);
    } else {
      add_steps(terms_, changes, state);
      move_point(changes, state);
      for (double p : state.point) squares += p * p;
    }
    kernels().fade(state.sums.data, float(squares), norm_ == Norm::kEuclidean, state.h.column(0),
                   at_zero_.rows);
    read_out(weights_, state);
  }

 private:
  bool is_manhattan() const { return norm_ == Norm::kManhattan; }

  void move_point(std::span<const Change> changes, State& state) const {
    if (!projection_.empty()) return move(state.point, projection_, changes);
    for (const Change& change : changes) state.point[change.input] = change.to;
  }

  void move_by_dimensions(std::span<const Change> changes, State& state) const {
    const auto along = [&](Index j, double from, double to) {
      kernels().move_point(terms_.column(j), float(from), float(to), state.sums.column(0),
                           terms_.rows);
    };
    if (projection_.empty()) {
      for (const auto& [input, from, to] : changes) along(input, from, to);
      return;
    }
    const std::vector<double> before = state.point;
    move_point(changes, state);
    for (Index j = 0; j < n_dimensions_; ++j) along(j, before[j], state.point[j]);
  }

  ConstView projection_;
  Norm norm_;
  Index n_dimensions_;
  FloatMatrix at_zero_, weights_, terms_;
};

}  // namespace

std::unique_ptr<const ProbeGroup> ProbeGroup::of(const Neurons& neurons, ConstView weights) {
  Matrix scaled = copy_of(weights);
  const std::vector<double> units = take_out_units(scaled);
  if (const Layer<double>* layer = neurons.as_layer()) {
    if (std::string_view(layer->activation.name()) == "identity") {
      return std::make_unique<LinearGroup>(*layer, scaled, units);
    }
    return std::make_unique<LayerGroup>(*layer, scaled, units);
  }
  if (const auto* boxes = dynamic_cast<const BoxNeurons*>(&neurons)) {
    return std::make_unique<BoxGroup>(*boxes, scaled, units);
  }
  if (const auto* radial = dynamic_cast<const RadialNeurons*>(&neurons)) {
    return std::make_unique<RadialGroup>(*radial, scaled, units);
  }
  throw std::invalid_argument("only the neurons of an AutoELM can be explained");
}

}  // namespace fastelm::guided
