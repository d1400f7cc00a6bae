#include "fastelm/models/guided/box_rounds.hpp"

#include <numeric>

#include "fastelm/features/neuron_kernels.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::boxes;
using simd::neurons::Block;

constexpr Index kWidth = kNests * kDepth;
// A round's columns are its neurons and a constant, padded with zeros to a multiple of four.
constexpr Index kUnknowns = kWidth + 1, kColumns = kWidth + 4;
constexpr Index kEntries = kColumns * (kColumns + 1);  // of one output's normal equations
// A cache line of spare rows keeps a task's columns from falling into the same sets of the cache.
constexpr Index kTaskStride = kRowsPerTask + 16;

// The share of its Newton step that a round takes. More effort takes more and smaller steps.
double step_length(Index round, double effort) {
  const double usual = kFirstShare + kShareGrowth * double(round) / effort;
  return std::min(kMostShare, usual / std::sqrt(effort));
}

double most_rounds(Index n_guides, double effort) {
  return effort * std::min(kMostRounds, kSpareRounds + double(n_guides));
}

Block block_of(Floats a) { return {a.data, a.rows, a.cols, a.stride}; }

// The outputs of one split's rows as rounds are added, fitted to the first `n_fitted` rows.
class Readouts {
 public:
  Readouts(const Data& data, const Split& split, ConstFloats x, Index n_fitted)
      : team_(data.team),
        is_logistic_(data.table.classifies()),
        x_(x),
        weights_(split.targets.weights),
        n_fitted_(n_fitted),
        targets_(transposed(team_, split.targets.values)),
        outputs_(x.rows, data.n_outputs()),
        residuals_(x.rows, data.n_outputs()),
        curvatures_(x.rows, data.n_outputs()),
        intercept_(data.n_outputs(), 1) {
    const double total = std::accumulate(weights_.begin(), weights_.begin() + n_fitted, 0.0);
    for (Index k = 0; k < outputs_.cols; ++k) {
      const double sum = std::inner_product(weights_.begin(), weights_.begin() + n_fitted,
                                            targets_.column(k), 0.0);
      const double against = outputs_.cols == 1 ? total - sum : total;
      intercept_(k, 0) = is_logistic_
                             ? std::log((sum + kPriorRows) / (std::max(against, 0.0) + kPriorRows))
                             : sum / total;
      std::fill_n(outputs_.column(k), x.rows, float(intercept_(k, 0)));
    }
    team_.for_blocks(n_fitted, kRowsPerTask,
                     [&](Index first, Index count) { differentiate(first, count); });
  }

  ConstFloats outputs() const { return outputs_; }
  ConstFloats residuals() const { return residuals_; }
  ConstFloats curvatures() const { return curvatures_; }
  ConstView intercept() const { return intercept_; }
  float loss_scale() const { return is_logistic_ ? kLogLossScale : 1; }

  // What one holds: four numbers for each row and output, and the tasks' sums.
  static double bytes(const Shape& shape) {
    const double n_tasks = std::min(std::ceil(shape.n_rows / kRowsPerTask), double(kMostTasks));
    return shape.n_outputs *
               (4 * sizeof(float) * shape.n_rows + sizeof(double) * kEntries * n_tasks) +
           shape.n_threads * sizeof(float) * kTaskStride * kColumns;
  }

  // Returns the round's readout, kColumns x n_outputs.
  FloatMatrix add_round(std::span<const Wall> walls, double length) {
    FloatMatrix readout = newton_step(walls, length);
    for (Index k = 0; k < readout.cols; ++k) intercept_(k, 0) += readout(kWidth, k);
    team_.for_blocks(x_.rows, kRowsPerTask, [&](Index first, Index count) {
      FloatMatrix h = hidden(walls, first, count);
      for (Index k = 0; k < readout.cols; ++k) {
        neuron_kernels().add_product(block_of(h.block(0, 0, count, kUnknowns)), readout.column(k),
                                     &outputs_(first, k));
      }
      if (first < n_fitted_) differentiate(first, std::min(count, n_fitted_ - first));
    });
    return readout;
  }

  // The weighted sum of the losses of the rows that are not fitted.
  double held_out_loss() {
    const Index n = x_.rows - n_fitted_;
    const Floats fitted = (is_logistic_ ? residuals_ : outputs_).row_range(n_fitted_, n);
    if (is_logistic_)
      neuron_kernels().probabilities(block_of(outputs_.row_range(n_fitted_, n)), block_of(fitted));
    double loss = 0;
    for (Index k = 0; k < fitted.cols; ++k) {
      for (Index i = 0; i < n; ++i) {
        const float target = targets_(n_fitted_ + i, k), p = fitted(i, k),
                    weight = weights_[n_fitted_ + i];
        if (!is_logistic_) {
          loss += weight * (target - p) * (target - p);
        } else if (target > 0 || fitted.cols == 1) {
          loss -= weight * std::log((target > 0 ? p : 1 - p) + kLeastProbability);
        }
      }
    }
    return loss;
  }

 private:
  // The round's columns for some rows, in the first `count` rows of the result.
  FloatMatrix hidden(std::span<const Wall> walls, Index first, Index count) const {
    FloatMatrix h(kTaskStride, kColumns);
    for (Index j = kWidth; j < kColumns; ++j)
      std::fill_n(h.column(j), count, j == kWidth ? 1.0f : 0.0f);
    for (Index j = 0; j < kWidth; ++j) {
      const float* outer = h.column(j % kDepth == 0 ? kWidth : j - 1);
      neuron_kernels().apply_ramp(walls[j].ramp, &x_(first, walls[j].input), outer, h.column(j),
                                  count);
    }
    return h;
  }

  void differentiate(Index first, Index count) {
    const Floats fitted = (is_logistic_ ? residuals_ : outputs_).row_range(first, count);
    if (is_logistic_)
      neuron_kernels().probabilities(block_of(outputs_.row_range(first, count)), block_of(fitted));
    const float* weight = weights_.data() + first;
    for (Index k = 0; k < fitted.cols; ++k) {
      const float *p = fitted.column(k), *target = &targets_(first, k);
      float *residual = &residuals_(first, k), *curvature = &curvatures_(first, k);
      if (is_logistic_) {
        for (Index i = 0; i < count; ++i)
          curvature[i] = weight[i] * (p[i] * (1 - p[i]) + kLeastCurvature);
      } else {
        std::copy_n(weight, count, curvature);
      }
      for (Index i = 0; i < count; ++i) residual[i] = weight[i] * (target[i] - p[i]);
    }
  }

  // Each output has its own normal equations; the curvature between classes is left out.
  FloatMatrix newton_step(std::span<const Wall> walls, double length) const {
    const Index n_outputs = outputs_.cols, n_blocks = ceil_div(n_fitted_, kRowsPerTask);
    const Index n_tasks = std::min(n_blocks, kMostTasks);
    Matrix sums = Matrix::zeros(kEntries * n_outputs, n_tasks);
    team_.parallel_for(n_tasks, [&](Index task) {
      float equations[kEntries] = {};
      for (Index block = task; block < n_blocks; block += n_tasks) {
        const Index first = block * kRowsPerTask, count = std::min(kRowsPerTask, n_fitted_ - first);
        FloatMatrix h = hidden(walls, first, count);
        for (Index k = 0; k < n_outputs; ++k) {
          neuron_kernels().normal_equations(block_of(h.row_range(0, count)),
                                            residuals_.column(k) + first,
                                            curvatures_.column(k) + first, equations);
          double* sum = &sums(k * kEntries, task);
          for (Index e = 0; e < kEntries; ++e) sum[e] += equations[e];
        }
      }
    });
    FloatMatrix readout = FloatMatrix::zeros(kColumns, n_outputs);
    team_.for_blocks(n_outputs, kOutputsPerTask, [&](Index first, Index count) {
      for (Index k = first; k < first + count; ++k) {
        const View own = sums.row_range(k * kEntries, kEntries);
        for (Index task = 1; task < n_tasks; ++task)
          add_scaled(1, own.columns(task, 1), own.columns(0, 1));
        const View equations{own.data, kUnknowns, kColumns + 1, kColumns};
        const View system = equations.leading(kUnknowns), step = equations.columns(kColumns, 1);
        for (Index j = 0; j < kUnknowns; ++j)
          system(j, j) = system(j, j) * (1 + kRounding) + kRidge * loss_scale();
        if (blas::potrf(system) < kUnknowns) continue;
        blas::trsm(Side::Left, system, Op::T, step);
        blas::trsm(Side::Left, system, Op::N, step);
        const double longest = kLongestLogitStep / (max_abs(step) + tuning::kTiny);
        const double share = is_logistic_ ? std::min(length, longest) : length;
        for (Index j = 0; j < kUnknowns; ++j) readout(j, k) = float(share * step(j, 0));
      }
    });
    return readout;
  }

  Team& team_;
  bool is_logistic_;
  ConstFloats x_;
  std::span<const float> weights_;
  Index n_fitted_;
  FloatMatrix targets_, outputs_, residuals_, curvatures_;  // rows x n_outputs
  Matrix intercept_;
};

// The rounds of one split, guided by its guiding rows.
class Rounds {
 public:
  Rounds(const Data& data, Index s, ConstFloats x, Random random)
      : data_(data),
        n_guides_(data.splits[s].n_guides),
        x_(x),
        random_(random),
        readouts_(data, data.splits[s], x, n_guides_),
        recent_gains_(x.cols, kFirstInputGain) {
    for (Index j = 0; j < x.cols; ++j) {
      const auto [low, high] = std::ranges::minmax(std::span(x.column(j), n_guides_));
      low_.push_back(low);
      high_.push_back(high);
    }
  }

  std::vector<Wall> walls;
  Readouts& readouts() { return readouts_; }

  void add_round() {
    const Index round = std::ssize(walls) / kWidth;
    walls.resize(walls.size() + kWidth);
    const std::span<Wall> fresh = std::span(walls).last(kWidth);
    const std::vector<double> chances = input_chances();
    const Index n =
        std::min(ceil_div(n_guides_, 2), std::max(kUsualRun, n_guides_ / kRowsPerRunRow));
    data_.team.parallel_for(kNests, [&](Index nest) {
      Random random = random_.stream(round * kNests + nest);
      const Index first = std::clamp<Index>(random.below(n_guides_) - n / 2, 0, n_guides_ - n);
      const Index k = needy_output(random);
      draw_nest({x_.row_range(first, n), &readouts_.residuals()(first, k),
                 &readouts_.curvatures()(first, k), low_, high_, chances, readouts_.loss_scale()},
                random, fresh.subspan(nest * kDepth).first<kDepth>());
    });
    for (double& gain : recent_gains_) gain = kGainMemory * gain + kLeastInputGain;
    for (const Wall& wall : fresh) recent_gains_[wall.input] += wall.gain;
    readouts_.add_round(fresh, step_length(round, data_.effort));
  }

 private:
  // Inputs that lately gave gains are drawn more often, but every input keeps a chance.
  std::vector<double> input_chances() const {
    const double total = std::accumulate(recent_gains_.begin(), recent_gains_.end(), 0.0);
    std::vector<double> chances;
    for (double gain : recent_gains_)
      chances.push_back(kChanceByGain * gain / total + (1 - kChanceByGain) / double(x_.cols));
    std::partial_sum(chances.begin(), chances.end(), chances.begin());
    return chances;
  }

  // An output, with chances that follow the squared residuals of a run of rows.
  Index needy_output(Random& random) const {
    const Index n = std::min(n_guides_, kRowsForNeed), first = random.below(n_guides_ - n + 1);
    const ConstFloats residuals = readouts_.residuals().row_range(first, n);
    if (residuals.cols == 1) return 0;
    std::vector<double> totals;
    for (Index k = 0; k < residuals.cols; ++k) {
      const float* r = residuals.column(k);
      totals.push_back((k > 0 ? totals.back() : 0) +
                       std::transform_reduce(r, r + n, r, kLeastNeed));
    }
    return random.choose(totals);
  }

  const Data& data_;
  Index n_guides_;
  ConstFloats x_;
  Random random_;
  Readouts readouts_;
  std::vector<float> low_, high_;
  std::vector<double> recent_gains_;
};

// The same neurons, round by round, with their readouts solved from all the rows.
Term refit(const Data& data, Index s, ConstFloats x, std::span<const Wall> walls) {
  const Split& split = data.splits[s];
  const Index n_nests = std::ssize(walls) / kDepth;
  BoxArrays boxes{BasicMatrix<Index>(n_nests, kDepth), Matrix(n_nests, kDepth),
                  Matrix(n_nests, kDepth)};
  Matrix weights(data.n_outputs(), n_nests * kDepth);
  Readouts readouts(data, split, x, split.n_rows());
  for (Index round = 0; round < n_nests / kNests; ++round) {
    const std::span<const Wall> own = walls.subspan(round * kWidth, kWidth);
    const FloatMatrix readout = readouts.add_round(own, step_length(round, data.effort));
    for (Index j = 0; j < kWidth; ++j) {
      const Index nest = round * kNests + j / kDepth, depth = j % kDepth;
      boxes.inputs(nest, depth) = own[j].input;
      boxes.thresholds(nest, depth) = own[j].ramp.threshold;
      boxes.slopes(nest, depth) = own[j].ramp.slope;
      for (Index k = 0; k < weights.rows; ++k) weights(k, depth * n_nests + nest) = readout(j, k);
    }
  }
  return {{warp_arrays(data.columns[s], data.columns[s].squashed), std::move(boxes)},
          std::move(weights),
          copy_of(readouts.intercept())};
}

// The gains of each input's walls, less what the best of many random walls gains by chance. Most
// of a round's walls gain little more than that.
std::vector<double> importance_of(const Data& data, std::span<const std::vector<Wall>> walls) {
  std::vector<double> importance(data.table.n_inputs());
  for (Index s = 0; s < data.n_splits(); ++s) {
    for (Index round = 0; round < std::ssize(walls[s]) / kWidth; ++round) {
      const auto own = std::span(walls[s]).subspan(round * kWidth, kWidth);
      std::vector<float> gains;
      for (const Wall& wall : own) gains.push_back(wall.gain);
      std::ranges::sort(gains);
      const float by_chance = kChanceFactor * gains[std::size_t(kChanceQuantile * kWidth)];
      for (const Wall& wall : own) {
        importance[data.columns[s].sources[wall.input]] +=
            step_length(round, data.effort) *
            std::max(wall.gain - by_chance, kLeastCredit * wall.gain);
      }
    }
  }
  return importance;
}

}  // namespace

Boxes fit_boxes(const Data& data, Random random) {
  const auto inputs = std::make_shared<std::vector<FloatMatrix>>();
  std::vector<Rounds> splits;
  for (Index s = 0; s < data.n_splits(); ++s) {
    inputs->push_back(transposed(data.team, data.points[s]));
    splits.emplace_back(data, s, inputs->back(), random.stream(s));
  }

  Boxes result;
  result.member.held_out = FloatMatrix(data.n_outputs(), data.n_held_out());
  const double limit = most_rounds(data.splits[0].n_guides, data.effort);
  double least_loss = std::numeric_limits<double>::max();
  Index best = 0;
  for (Index done = 0;
       double(done) < limit && done < best + best / kPatienceDivisor + kLeastPatience;) {
    std::vector<double> losses(splits.size());
    data.team.parallel_for(data.n_splits(), [&](Index s) {
      for (Index k = 0; k < kRoundsPerCheck; ++k) splits[s].add_round();
      losses[s] = splits[s].readouts().held_out_loss();
    });
    done += kRoundsPerCheck;
    const double loss = std::accumulate(losses.begin(), losses.end(), 0.0);
    if (loss >= least_loss * (1 - kLeastGainShare) - kLeastGain) continue;
    least_loss = loss;
    best = done;
    for (Index s = 0; s < data.n_splits(); ++s) {
      const ConstFloats outputs = splits[s].readouts().outputs();
      const Floats kept =
          result.member.held_out.columns(data.first_held_out(s), data.splits[s].n_held_out());
      for (Index k = 0; k < kept.rows; ++k) {
        for (Index i = 0; i < kept.cols; ++i) kept(k, i) = outputs(data.splits[s].n_guides + i, k);
      }
    }
  }

  for (Rounds& rounds : splits)
    result.walls.emplace_back(rounds.walls.begin(), rounds.walls.begin() + best * kWidth);
  result.member.importance = importance_of(data, result.walls);
  result.member.finish = [&data, inputs, walls = result.walls] {
    std::vector<Term> terms(walls.size());
    data.team.parallel_for(data.n_splits(),
                           [&](Index s) { terms[s] = refit(data, s, (*inputs)[s], walls[s]); });
    return terms;
  };
  return result;
}

Footprint boxes_footprint(const Shape& shape) {
  return {.kept = shape.n_splits * sizeof(float) * shape.n_columns * shape.n_rows,
          .passing = shape.n_splits * Readouts::bytes(shape)};
}

Footprint box_terms_footprint(const Shape& shape, double n_walls) {
  const double arrays = (sizeof(Index) + 2 * sizeof(double)) * n_walls;
  return {.kept = shape.n_splits * 2 * sizeof(Wall) * n_walls,
          .terms = shape.n_splits * (arrays + shape.term_bytes(shape.n_columns, n_walls))};
}

}  // namespace fastelm::guided
