#include "fastelm/models/guided/hinges.hpp"

#include <numeric>

#include "fastelm/features/neuron_kernels.hpp"
#include "fastelm/linalg/jitter.hpp"
#include "fastelm/models/guided/ridges.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::hinges;

struct Neurons {
  FloatMatrix weights_transposed;  // count x d
  std::vector<float> biases, sharpness;

  Neurons() = default;
  Neurons(Index n, Index d) : weights_transposed(n, d), biases(n), sharpness(n) {}

  Index count() const { return weights_transposed.rows; }
  Layer<float> layer(const char* activation = "identity") const {
    return {weights_transposed, biases.data(), nullptr, Activation(activation)};
  }
  Neurons subset(Indices kept) const {
    Neurons result(std::ssize(kept), weights_transposed.cols);
    for (Index k = 0; k < result.count(); ++k) {
      result.biases[k] = biases[kept[k]];
      result.sharpness[k] = sharpness[kept[k]];
    }
    for (Index j = 0; j < weights_transposed.cols; ++j) {
      for (Index k = 0; k < result.count(); ++k)
        result.weights_transposed(k, j) = weights_transposed(kept[k], j);
    }
    return result;
  }
};

// R with R'R = A, for a Gram matrix A of float32 values that may be singular. Its diagonal is
// raised by a share for their rounding, and by `floor` for a row of zeros.
Matrix gram_factor(Team& team, Matrix gram, double floor) {
  for (Index j = 0; j < gram.rows; ++j) gram(j, j) += kFloatScatterRounding * gram(j, j) + floor;
  auto factor = cholesky_with_jitter(team, gram, 0);
  if (!factor) throw std::logic_error("a Gram matrix of bounded values is not finite");
  return std::move(*factor);
}

// H' for the points, from the layer of the neurons' inputs.
void fill_softplus(const Layer<float>& inputs, ConstFloats points, Floats h) {
  hidden_block<float>(inputs, points, HiddenOrder::kColumnPerSample, h);
  neuron_kernels().softplus({h.data, h.rows, h.cols, h.stride});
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
Neurons draw_neurons(Team& team, ConstFloats points, float blur, ConstView metric, Index count,
                     Random random) {
  const Index d = points.rows;
  const Directions directions(team, metric);
  const ConstFloats sample = points.columns(0, std::min(points.cols, kRowsForSpread));
  Neurons neurons(count, d);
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

// What one round leaves to guide the next.
struct Lesson {
  Matrix metric;          // G
  Index first_row = 0;    // of the sample that the next two cover
  FloatMatrix residuals;  // n_outputs x rows, scaled by the roots of the weights
  FloatMatrix known;      // orthonormal rows that span the outputs of the strongest neurons
};

// How much of the residuals each candidate would explain, beyond what the known neurons can.
std::vector<float> merits(Team& team, const Neurons& candidates, Index first_candidate,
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

// Half of the neurons are kept as drawn, and half are chosen for their merit.
Neurons next_layer(Team& team, const Split& split, ConstFloats points, const Lesson& lesson,
                   Index width, Random random) {
  const ConstFloats guides = points.columns(0, split.n_guides);
  const auto draw = [&](Index count) {
    return draw_neurons(team, guides, bend_blur(split), lesson.metric, count, random);
  };
  if (lesson.residuals.empty()) return draw(width);
  const Index half = width / 2;
  const Neurons candidates = draw(half * (1 + kCandidatesPerChoice));
  const std::vector<float> merit = merits(team, candidates, half, lesson,
                                          points.columns(lesson.first_row, lesson.residuals.cols),
                                          split.targets.weights.data() + lesson.first_row);
  std::vector<Index> order(candidates.count());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin() + half, order.end(),
                   [&](Index a, Index b) { return merit[a] > merit[b]; });
  return candidates.subset(Indices(order).first(width));
}

// C (C + e I)^-1 for the points' covariance C, which removes the directions in which they do not
// vary. The sum of one column's indicators is such a direction. Nothing constrains the gradient
// along it, so G would otherwise come to favour it round by round.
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

// G, with trace 1. Each point's gradient is that of one random signed sum of the outputs, which has
// the same mean outer product as all of them together.
Matrix gradient_metric(Team& team, const Neurons& neurons, ConstView readout, ConstFloats points,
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

FloatMatrix strongest_span(Team& team, const Neurons& neurons, ConstView readout,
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

Lesson lesson_of(const Data& data, const Ridges& ridges, Index s, const Neurons& neurons,
                 ConstFloats projector, Index n_fitted, Random random) {
  const Split& split = data.splits[s];
  const ConstFloats points = data.points[s];
  const Index n = std::min(n_fitted - n_fitted / 2, kRowsForChoosing),
              first = random.below(n_fitted - n + 1);
  const float* weights = split.targets.weights.data() + first;
  Lesson lesson{
      .metric = {}, .first_row = first, .residuals = FloatMatrix(data.n_outputs(), n), .known = {}};
  data.team.parallel_for(2, [&](Index task) {
    if (task == 0) {
      lesson.metric = gradient_metric(data.team, neurons, ridges.weights(s),
                                      points.columns(0, std::min(n_fitted, kRowsForGradients)),
                                      projector, random);
      return;
    }
    lesson.known =
        strongest_span(data.team, neurons, ridges.weights(s), points.columns(first, n), weights);
    ridges.outputs(s, first, lesson.residuals);
    for (Index i = 0; i < n; ++i) {
      for (Index k = 0; k < data.n_outputs(); ++k) {
        float& residual = lesson.residuals(k, i);
        residual = std::sqrt(weights[i]) * (split.targets.values(k, first + i) - residual);
      }
    }
  });
  return lesson;
}

// A sharp neuron has large outputs, so its weight is penalised as if they were divided by that.
Design design_of(const Neurons& neurons, ConstFloats points) {
  const auto fill_rows = [layer = neurons.layer(), points](Index first, Floats h) {
    fill_softplus(layer, points.columns(first, h.cols), h);
  };
  Design design{neurons.count(), fill_rows, Matrix(neurons.count(), 1)};
  for (Index k = 0; k < design.count; ++k)
    design.penalty(k, 0) = neurons.sharpness[k] * neurons.sharpness[k];
  return design;
}

// Adds to each column's importance the squared change of the outputs when its values move to the
// next point. G would mislead here: between an indicator's two values the slope is arbitrary. So
// is the output for a row in two categories or in none, so the columns of one origin move together.
void add_importance(const Data& data, Index s, const Neurons& neurons, ConstView readout,
                    std::span<double> importance) {
  const ConstFloats points =
      data.points[s].columns(0, std::min(data.points[s].cols, kRowsForImportance));
  const FloatMatrix weights = in_float32(readout);
  FloatMatrix z(neurons.count(), points.cols);
  hidden_block<float>(neurons.layer(), points, HiddenOrder::kColumnPerSample, z);
  const Columns& columns = data.columns[s];
  data.team.parallel_for(std::ssize(columns.starts) - 1, [&](Index origin) {
    const Index first = columns.starts[origin], end = columns.starts[origin + 1];
    FloatMatrix h(z.rows, 2), change(weights.cols, 1);
    for (Index i = 0; i < points.cols; ++i) {
      const float *here = points.column(i), *next = points.column((i + 1) % points.cols);
      if (std::equal(here + first, here + end, next + first)) continue;
      for (Index k = 0; k < z.rows; ++k) h(k, 0) = h(k, 1) = z(k, i);
      for (Index j = first; j < end; ++j) {
        const float move = next[j] - here[j], *w = neurons.weights_transposed.column(j);
        for (Index k = 0; k < z.rows && move != 0; ++k) h(k, 1) += move * w[k];
      }
      neuron_kernels().softplus({h.column(0), h.rows, h.cols, h.stride});
      for (Index k = 0; k < z.rows; ++k) h(k, 1) -= h(k, 0);
      blas::gemm(1, weights, Op::T, h.columns(1, 1), Op::N, 0, change);
      for (Index m = 0; m < change.rows; ++m)
        importance[columns.sources[first]] += change(m, 0) * change(m, 0);
    }
  });
}

Member member_of(const Data& data, std::shared_ptr<const Ridges> ridges,
                 std::shared_ptr<const std::vector<Neurons>> layers, bool measures_importance) {
  std::vector<double> importance(data.problem.n_inputs());
  for (Index s = 0; measures_importance && s < data.n_splits(); ++s)
    add_importance(data, s, (*layers)[s], ridges->weights(s), importance);
  const auto describe = [layers, columns = data.columns](Index s, Part& part) {
    const Neurons& neurons = (*layers)[s];
    part.warp = warp_arrays(columns[s], columns[s].squashed);
    part.neurons =
        LayerArrays{"softplus", in_float64(neurons.weights_transposed),
                    in_float64({neurons.biases.data(), neurons.count(), 1, neurons.count()})};
  };
  return {ridges->held_out(), importance, [=] { return ridges->finish(describe); }};
}

// The number of rounds, how many of the last are kept, and their neurons, which are even in number.
struct Schedule {
  Schedule(Index n_guides, Index n_columns, Index n_splits, double effort) {
    const double breadth = std::sqrt(effort), rows = double(n_guides);
    const double usual = std::clamp(rows / kGuidesPerNeuron, kLeastWidth, kUsualWidth);
    const double growth = std::clamp(std::sqrt(rows / kGuidesBeforeGrowth), 1.0, kMostGrowth);
    n_rounds = std::max<Index>(std::lround(kUsualRounds * std::sqrt(breadth)), kLeastRounds);
    width = 2 * std::lround((breadth * usual + kSpareNeurons) / 2);
    last_width = 2 * Index(growth * double(width / 2));
    const Index affordable = Index(effort * kMostWeights) / (width * n_columns * n_splits);
    n_kept = std::clamp<Index>(affordable, 1, n_rounds / 2);
  }

  Index n_rounds, n_kept, width, last_width;
};

}  // namespace

Matrix metric_factor(Team& team, ConstView metric) {
  return gram_factor(team, copy_of(metric), kLeastMetric);
}

Hinges fit_hinges(const Data& data, Random random) {
  const Index d = data.n_columns();
  const Schedule schedule(data.splits[0].n_guides, d, data.n_splits(), data.effort);
  const Index n_rounds = schedule.n_rounds, n_kept = schedule.n_kept;
  std::vector<Lesson> lessons(data.n_splits());
  Hinges result;
  for (Lesson& lesson : lessons) {
    lesson.metric = identity(d);
    scale(lesson.metric, 1 / double(d));
    result.metrics.push_back(Matrix::zeros(d, d));
  }
  std::vector<FloatMatrix> projectors(data.n_splits());
  data.team.parallel_for(
      data.n_splits(), [&](Index s) { projectors[s] = span_projector(data.team, data.points[s]); });
  std::vector<Member> kept;
  int step = tuning::ridges::kFirstStep;
  for (Index round = 0; round < n_rounds; ++round) {
    const bool is_last = round + 1 == n_rounds, is_kept = round >= n_rounds - n_kept;
    const Index width = is_last ? schedule.last_width : schedule.width;
    const Index most_guides =
        is_kept ? guide_limit(data.effort) : guide_limit(data.effort, kUsualEarlyGuides);

    const auto layers = std::make_shared<std::vector<Neurons>>(data.n_splits());
    std::vector<Design> designs(data.n_splits());
    const auto stream = [&](Index s) { return random.stream(round).stream(s); };
    data.team.parallel_for(data.n_splits(), [&](Index s) {
      (*layers)[s] =
          next_layer(data.team, data.splits[s], data.points[s], lessons[s], width, stream(s));
      designs[s] = design_of((*layers)[s], data.points[s]);
    });
    const auto ridges = std::make_shared<const Ridges>(data, std::move(designs), most_guides, step);
    step = ridges->step();
    data.team.parallel_for(data.n_splits(), [&](Index s) {
      const Index n_fitted = std::min(data.splits[s].n_guides, most_guides);
      lessons[s] = lesson_of(data, *ridges, s, (*layers)[s], projectors[s], n_fitted, stream(s));
      if (is_kept) add_scaled(1 / double(n_kept), lessons[s].metric, result.metrics[s]);
    });
    if (is_kept) kept.push_back(member_of(data, ridges, layers, is_last));
  }
  result.member = mean_of(std::move(kept));
  return result;
}

}  // namespace fastelm::guided
