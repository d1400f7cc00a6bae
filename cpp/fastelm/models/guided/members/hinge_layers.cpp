#include "fastelm/models/guided/members/hinge_layers.hpp"

#include <numeric>

#include "fastelm/evidence/float_scatter.hpp"
#include "fastelm/features/neuron_kernels.hpp"
#include "fastelm/linalg/jitter.hpp"
#include "fastelm/models/guided/tuning/members.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::hinges;

// R with R'R = A, for a Gram matrix A of float32 values that may be singular. Its diagonal is
// raised by a share for their rounding, and by `floor` for a row of zeros.
Matrix gram_factor(Team& team, Matrix gram, double floor) {
  for (Index j = 0; j < gram.rows; ++j) gram(j, j) += kFloatScatterRounding * gram(j, j) + floor;
  auto factor = cholesky_with_jitter(team, gram, 0);
  if (!factor) throw std::logic_error("a Gram matrix of bounded values is not finite");
  return std::move(*factor);
}

// A fifth of the directions are normal with covariance G, and a fifth are dense and scaled by G's
// diagonal. The others see just one, two or three features, which that diagonal picks.
class Directions {
 public:
  Directions(Team& team, ConstView metric) : factor_(in_float32(metric_factor(team, metric))) {
    for (Index j = 0; j < metric.rows; ++j)
      importance_.push_back(std::sqrt(metric(j, j) + kLeastMetric));
    std::partial_sum(importance_.begin(), importance_.end(), std::back_inserter(totals_));
  }

  // A direction in each column.
  FloatMatrix draw(Index count, Random& random) const {
    const Index d = factor_.rows, n_dense = count / kDenseOneIn;
    FloatMatrix w = FloatMatrix::zeros(d, count), normal(d, n_dense);
    std::generate_n(normal.column(0), d * n_dense, [&] { return random.normal(); });
    blas::gemm(1, factor_, Op::T, normal, Op::N, 0, w.columns(0, n_dense));
    for (Index k = 0; k < n_dense; ++k) {
      for (Index j = 0; j < d; ++j)
        w(j, n_dense + k) = normal(j, k) * float(random.coin() ? importance_[j] : -importance_[j]);
    }
    for (Index k = 2 * n_dense; k < count; ++k) {
      for (Index seen = 0; seen <= k % kMostSparseInputs; ++seen) {
        Index j = random.choose(totals_);
        for (int retry = 0; retry < kMostRedraws && w(j, k) != 0; ++retry)
          j = random.choose(totals_);
        w(j, k) = random.normal();
      }
    }
    return w;
  }

 private:
  FloatMatrix factor_;
  std::vector<double> importance_, totals_;
};

// How far a neuron bends from its row, in standard deviations of its input. Among few rows, each
// has so many neurons that their planes would be seen to meet in it, unless they pass far from it.
float bend_blur(const Split& split) {
  return std::clamp(kMostBlur * kRowsAtMostBlur / float(split.n_records), kLeastBlur, kMostBlur);
}

// Each neuron bends near one of the `points`, so none is wasted on a region without data.
HingeLayer draw_neurons(Team& team, ConstFloats points, float blur, ConstView metric, Index count,
                        Random random) {
  const Index d = points.rows;
  const Directions directions(team, metric);
  const ConstFloats sample = points.columns(0, std::min(points.cols, kRowsForSpread));
  HingeLayer neurons(count, d);
  team.for_blocks(count, kNeuronsPerTask, [&](Index first, Index some) {
    Random own = random.stream(first);
    const FloatMatrix w = directions.draw(some, own);
    FloatMatrix z(sample.cols, some);
    blas::gemm(1, sample, Op::T, w, Op::N, 0, z);
    for (Index k = 0; k < some; ++k) {
      const float* bend = points.column(own.below(points.cols));
      float squares = 0, length = float(tuning::kTiny), at_bend = 0;
      for (Index i = 0; i < z.rows; ++i) squares += z(i, k) * z(i, k);
      for (Index j = 0; j < d; ++j) {
        length += w(j, k) * w(j, k);
        at_bend += w(j, k) * bend[j];
      }
      const float spread = std::sqrt(std::max(squares / float(z.rows), kLeastVariance * length));
      const float sharpness = kSharpness[own.below(std::ssize(kSharpness))];
      for (Index j = 0; j < d; ++j)
        neurons.weights_transposed(first + k, j) = w(j, k) * sharpness / spread;
      neurons.biases[first + k] = sharpness * (blur * own.normal() - at_bend / spread);
      neurons.sharpness[first + k] = sharpness;
    }
  });
  return neurons;
}

// H' for the points, with each neuron centred and each point scaled by the root of its weight.
FloatMatrix centred_outputs(const Layer<float>& layer, ConstFloats points, const float* weights) {
  FloatMatrix h(layer.n_neurons(), points.cols);
  fill_softplus(layer, points, h);
  std::vector<float> mean(h.rows);
  const float total = std::accumulate(weights, weights + h.cols, 0.0f);
  for (Index i = 0; i < h.cols; ++i) {
    for (Index k = 0; k < h.rows; ++k) mean[k] += weights[i] * h(k, i);
  }
  for (float& value : mean) value /= total;
  for (Index i = 0; i < h.cols; ++i) {
    const float factor = std::sqrt(weights[i]);
    for (Index k = 0; k < h.rows; ++k) h(k, i) = factor * (h(k, i) - mean[k]);
  }
  return h;
}

}  // namespace

void fill_softplus(const Layer<float>& inputs, ConstFloats points, Floats h) {
  hidden_block<float>(inputs, points, HiddenOrder::kColumnPerSample, h);
  neuron_kernels().softplus({h.data, h.rows, h.cols, h.stride});
}

std::vector<float> merits(Team& team, const HingeLayer& candidates, Index first_candidate,
                          const Lesson& lesson, ConstFloats points, const float* weights) {
  std::vector<float> merit(candidates.count());
  const Layer<float> layer = candidates.layer();
  team.for_blocks(
      candidates.count() - first_candidate, kNeuronsPerTask, [&](Index offset, Index count) {
        const Index first = first_candidate + offset;
        const FloatMatrix h = centred_outputs(layer.neurons(first, count), points, weights);
        const auto add_squares = [&](ConstFloats a, std::vector<float> sums) {
          for (Index i = 0; i < a.cols; ++i) {
            for (Index k = 0; k < count; ++k) sums[k] += a(k, i) * a(k, i);
          }
          return sums;
        };
        const auto squares_along = [&](ConstFloats rows) {
          FloatMatrix products(count, rows.rows);
          blas::gemm(1, h, Op::N, rows, Op::T, 0, products);
          return add_squares(products, std::vector<float>(count));
        };
        const auto total = add_squares(h, std::vector<float>(count));
        const auto old = squares_along(lesson.known), explained = squares_along(lesson.residuals);
        for (Index k = 0; k < count; ++k) {
          merit[first + k] = explained[k] / (std::max(total[k] - old[k], 0.0f) +
                                             kLeastNovelty * total[k] + kLeastSquares);
        }
      });
  return merit;
}

HingeLayer next_layer(Team& team, const Split& split, ConstFloats points, const Lesson& lesson,
                      Index width, Random random) {
  const ConstFloats guides = points.columns(0, split.n_guides);
  const auto draw = [&](Index count) {
    return draw_neurons(team, guides, bend_blur(split), lesson.metric, count, random);
  };
  if (lesson.residuals.empty()) return draw(width);
  const Index half = width / 2;
  const HingeLayer candidates = draw(half * (1 + kCandidatesPerChoice));
  const std::vector<float> merit = merits(team, candidates, half, lesson,
                                          points.columns(lesson.first_row, lesson.residuals.cols),
                                          split.targets.weights.data() + lesson.first_row);
  std::vector<Index> order(candidates.count());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin() + half, order.end(),
                   [&](Index a, Index b) { return merit[a] > merit[b]; });
  return candidates.subset(Indices(order).first(width));
}

FloatMatrix span_projector(Team& team, ConstFloats points) {
  const Index d = points.rows;
  Matrix factor = Matrix::zeros(d, d), projector = identity(d);
  const ConstFloats sample = points.columns(0, std::min(points.cols, kRowsForCovariance));
  rank_update(team, 1 / (kNegligibleVariance * double(sample.cols)), in_float64(sample), Op::N, 0,
              factor);
  add_to_diagonal(factor, 1);
  cholesky(team, factor);
  solve_cholesky(team, factor, projector);
  scale(projector, -1);
  add_to_diagonal(projector, 1);
  return in_float32(projector);
}

Matrix gradient_metric(Team& team, const HingeLayer& neurons, ConstView readout, ConstFloats points,
                       ConstFloats projector, Random random) {
  FloatMatrix slopes(neurons.count(), points.cols), signs(readout.cols, points.cols);
  hidden<float>(team, neurons.layer("sigmoid"), points, HiddenOrder::kColumnPerSample, slopes);
  std::generate_n(signs.column(0), signs.rows * signs.cols, [&] { return random.coin() ? 1 : -1; });
  const FloatMatrix factors = product(team, in_float32(readout), Op::N, signs);
  for (Index i = 0; i < slopes.cols; ++i) {
    for (Index k = 0; k < slopes.rows; ++k)
      slopes(k, i) = (slopes(k, i) + kLeastSlope) * factors(k, i);
  }
  Matrix metric = Matrix::zeros(points.rows, points.rows);
  const FloatMatrix gradients = product(team, neurons.weights_transposed, Op::T, slopes);
  add_gram(team, product(team, projector, Op::N, gradients), metric);
  add_to_diagonal(metric, tuning::kTiny);
  double trace = 0;
  for (Index j = 0; j < metric.rows; ++j) trace += metric(j, j);
  scale(metric, 1 / trace);
  return metric;
}

FloatMatrix strongest_span(Team& team, const HingeLayer& neurons, ConstView readout,
                           ConstFloats points, const float* weights) {
  std::vector<Index> order(neurons.count());
  std::vector<double> strength;
  for (Index k = 0; k < neurons.count(); ++k) {
    strength.push_back(std::sqrt(sum_squares(readout.row_range(k, 1))) * neurons.sharpness[k]);
  }
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](Index k) { return strength[k]; });
  order.resize(std::min({kMostKnown, points.cols / kRowsPerKnown, neurons.count()}));
  if (order.empty()) return FloatMatrix(0, points.cols);
  Matrix h = in_float64(centred_outputs(neurons.subset(order).layer(), points, weights));
  solve_triangular(team, Side::Left, gram_factor(team, gram(team, h, Op::N), kLeastSquares), Op::T,
                   h);
  return in_float32(h);
}

Matrix metric_factor(Team& team, ConstView metric) {
  return gram_factor(team, copy_of(metric), kLeastMetric);
}

double layer_bytes(const Shape& shape, double width) {
  const double d = shape.n_columns;
  const auto rows = [&](Index most) { return std::min(shape.n_rows, double(most)); };
  const double candidates = sizeof(float) * d * width * (1 + kCandidatesPerChoice) / 2;
  const double gradients = 2 * sizeof(float) * (width + d) * rows(kRowsForGradients);
  const double covariance = sizeof(double) * d * rows(kRowsForCovariance);
  const double known = 2 * sizeof(double) * kMostKnown * rows(kRowsForChoosing);
  const double metrics = 2 * sizeof(double) * d * d;
  return metrics + std::max({candidates, gradients + known, covariance});
}

}  // namespace fastelm::guided
