#include "fastelm/models/guided/members/box_rounds.hpp"

#include <numeric>

#include "fastelm/features/neuron_kernels.hpp"
#include "fastelm/models/guided/members/loss.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::boxes;
using simd::neurons::Block;
using tuning::effort_per_split;

// A round's columns are its neurons and a constant.
constexpr Index kWidth = kNests * kDepth, kColumns = kWidth + 1;
static_assert(kWidth % 4 == 0, "the kernel of the normal equations takes four neurons at a time");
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

double sample_size(double n_guides) {
  return std::min(kMostSampleShare * n_guides,
                  std::max(kUsualSample, kLeastSampleShare * n_guides));
}

Block block_of(Floats a) { return {a.data, a.rows, a.cols, a.stride}; }

// The outputs of one split's rows as rounds are added, fitted to the first `n_fitted` rows.
class Readouts {
 public:
  Readouts(const Data& data, const Split& split, ConstFloats x, Index n_fitted, Random random)
      : team_(data.team),
        effort_(effort_per_split(data.effort)),
        random_(random),
        loss_(data, split),
        x_(x),
        n_fitted_(n_fitted),
        outputs_(x.rows, data.n_outputs()),
        residuals_(x.rows, data.n_outputs()),
        curvatures_(x.rows, data.n_outputs()) {
    const Matrix constant = loss_.best_constant(n_fitted);
    for (Index k = 0; k < outputs_.cols; ++k) {
      std::fill_n(outputs_.column(k), x.rows, float(constant(k, 0)));
    }
    team_.for_blocks(n_fitted, kRowsPerTask,
                     [&](Index first, Index count) { differentiate(first, count); });
  }

  ConstFloats outputs() const { return outputs_; }
  ConstFloats residuals() const { return residuals_; }
  ConstFloats curvatures() const { return curvatures_; }
  float loss_scale() const { return loss_.scale(); }

  // What one holds: four numbers for each row and output, and the tasks' sums.
  static double bytes(const Shape& shape) {
    const double n_tasks = std::min(std::ceil(shape.n_rows / kRowsPerTask), double(kMostTasks));
    return shape.n_outputs *
               (4 * sizeof(float) * shape.n_rows + sizeof(double) * kEntries * n_tasks) +
           shape.n_threads * sizeof(float) * kTaskStride * kColumns;
  }

  // Returns the round's readout, kColumns x n_outputs.
  FloatMatrix add_round(std::span<const Wall> walls) {
    const double length = step_length(n_rounds_, effort_);
    FloatMatrix readout = newton_step(walls, length, random_.stream(n_rounds_++));
    team_.for_blocks(x_.rows, kRowsPerTask, [&](Index first, Index count) {
      FloatMatrix h = hidden(walls, first, count);
      const Floats neurons = h.row_range(0, count);
      if (readout.cols == 1) {  // for which BLAS would spend more on packing than on the product
        neuron_kernels().add_product(block_of(neurons), readout.data, &outputs_(first, 0));
      } else {
        blas::gemm(1, neurons, Op::N, readout, Op::N, 1, outputs_.row_range(first, count));
      }
      if (first < n_fitted_) differentiate(first, std::min(count, n_fitted_ - first));
    });
    return readout;
  }

  // The weighted sum of the losses of the rows that are not fitted.
  double held_out_loss() {
    const Index n = x_.rows - n_fitted_;
    return loss_.total(n_fitted_, outputs_.row_range(n_fitted_, n),
                       residuals_.row_range(n_fitted_, n));
  }

 private:
  // The round's columns, in the first `count` rows of the result. `values_of(input)` gives those
  // rows' values.
  template <class Values>
  static FloatMatrix hidden(std::span<const Wall> walls, Index count, const Values& values_of) {
    FloatMatrix h(kTaskStride, kColumns);
    std::fill_n(h.column(kWidth), count, 1.0f);
    for (Index j = 0; j < kWidth; ++j) {
      const float* outer = h.column(j % kDepth == 0 ? kWidth : j - 1);
      neuron_kernels().apply_ramp(walls[j].ramp, values_of(walls[j].input), outer, h.column(j),
                                  count);
    }
    return h;
  }

  FloatMatrix hidden(std::span<const Wall> walls, Index first, Index count) const {
    return hidden(walls, count, [&](Index input) { return &x_(first, input); });
  }

  static void add_equations(Floats h, const float* residuals, const float* curvatures,
                            double* sum) {
    float equations[kEntries] = {};
    neuron_kernels().normal_equations(block_of(h.columns(0, kWidth)), residuals, curvatures,
                                      equations);
    for (Index e = 0; e < kEntries; ++e) sum[e] += equations[e];
  }

  // The normal equations of each output, one below the other in the first column.
  Matrix equations_of_all_rows(std::span<const Wall> walls) const {
    const Index n_blocks = ceil_div(n_fitted_, kRowsPerTask);
    const Index n_tasks = std::min(n_blocks, kMostTasks);
    Matrix sums = Matrix::zeros(kEntries * outputs_.cols, n_tasks);
    team_.parallel_for(n_tasks, [&](Index task) {
      for (Index block = task; block < n_blocks; block += n_tasks) {
        const Index first = block * kRowsPerTask, count = std::min(kRowsPerTask, n_fitted_ - first);
        FloatMatrix h = hidden(walls, first, count);
        for (Index k = 0; k < outputs_.cols; ++k) {
          add_equations(h.row_range(0, count), residuals_.column(k) + first,
                        curvatures_.column(k) + first, &sums(k * kEntries, task));
        }
      }
    });
    for (Index task = 1; task < n_tasks; ++task)
      add_scaled(1, sums.columns(task, 1), sums.columns(0, 1));
    return sums;
  }

  Chances telling() const {
    const float factor = 1 / (kTelling * loss_scale());
    return {factor, factor};
  }

  // A single output's sample could not be shared among threads.
  bool samples_pay() const {
    if (outputs_.cols == 1) return false;
    const Index n = std::min(n_fitted_, kRowsForCost);
    const Chances chances = telling();
    double taken = 0;
    for (Index k = 0; k < outputs_.cols; ++k) {
      for (Index i = 0; i < n; ++i)
        taken += std::min(chances.of(residuals_(i, k), curvatures_(i, k)), 1.0f);
    }
    return kSampledRowCost * taken < double(n * outputs_.cols);
  }

  // The same from a sample for each output.
  Matrix equations_of_samples(std::span<const Wall> walls, Random random) const {
    Matrix sums = Matrix::zeros(kEntries * outputs_.cols, 1);
    team_.parallel_for(outputs_.cols, [&](Index k) {
      Random own = random.stream(k);
      const RowSample sample =
          sample_rows({residuals_.column(k), curvatures_.column(k), n_fitted_}, telling(), own);
      for (Index first = 0; first < sample.count(); first += kRowsPerTask) {
        const Index count = std::min(kRowsPerTask, sample.count() - first);
        float values[kRowsPerTask];
        FloatMatrix h = hidden(walls, count, [&](Index input) {
          for (Index i = 0; i < count; ++i) values[i] = x_(sample.rows[first + i], input);
          return values;
        });
        add_equations(h.row_range(0, count), &sample.residuals[first], &sample.curvatures[first],
                      &sums(k * kEntries, 0));
      }
    });
    return sums;
  }

  void differentiate(Index first, Index count) {
    loss_.differentiate(first, outputs_.row_range(first, count), residuals_.row_range(first, count),
                        curvatures_.row_range(first, count));
  }

  // Each output has its own normal equations; the curvature between classes is left out.
  FloatMatrix newton_step(std::span<const Wall> walls, double length, Random random) const {
    const Index n_outputs = outputs_.cols;
    Matrix sums =
        samples_pay() ? equations_of_samples(walls, random) : equations_of_all_rows(walls);
    FloatMatrix readout = FloatMatrix::zeros(kColumns, n_outputs);
    team_.for_blocks(n_outputs, kOutputsPerTask, [&](Index first, Index count) {
      for (Index k = first; k < first + count; ++k) {
        const View equations{&sums(k * kEntries, 0), kColumns, kColumns + 1, kColumns};
        const View system = equations.leading(kColumns), step = equations.columns(kColumns, 1);
        for (Index j = 0; j < kColumns; ++j)
          system(j, j) = system(j, j) * (1 + kRounding) + kRidge * loss_scale();
        if (blas::potrf(system) < kColumns) continue;
        blas::trsm(Side::Left, system, Op::T, step);
        blas::trsm(Side::Left, system, Op::N, step);
        const double share =
            std::min(length, loss_.longest_step() / (max_abs(step) + tuning::kTiny));
        for (Index j = 0; j < kColumns; ++j) readout(j, k) = float(share * step(j, 0));
      }
    });
    return readout;
  }

  Team& team_;
  double effort_;
  Random random_;
  Index n_rounds_ = 0;
  Loss loss_;
  ConstFloats x_;
  Index n_fitted_;
  FloatMatrix outputs_, residuals_, curvatures_;  // rows x n_outputs
};

// The rounds of one split, guided by its guiding rows.
class Rounds {
 public:
  Rounds(const Data& data, Index s, const NestInputs& inputs, Random random)
      : data_(data),
        n_guides_(data.splits[s].n_guides),
        inputs_(inputs),
        random_(random),
        readouts_(data, data.splits[s], inputs.x, n_guides_, random.stream(-1)),
        recent_gains_(inputs.x.cols, kFirstInputGain) {}

  std::vector<Wall> walls;
  std::vector<FloatMatrix> steps;  // the readout of each round
  Readouts& readouts() { return readouts_; }

  void add_round() {
    const Index round = std::ssize(walls) / kWidth;
    walls.resize(walls.size() + kWidth);
    const std::span<Wall> fresh = std::span(walls).last(kWidth);
    const std::vector<double> chances = input_chances();
    const double n_sampled = sample_size(double(n_guides_));
    const Index n = std::min(n_guides_, Index(kRunPerSample * n_sampled));
    data_.team.parallel_for(kNests, [&](Index nest) {
      Random random = random_.stream(round * kNests + nest);
      const Index first = std::clamp<Index>(random.below(n_guides_) - n / 2, 0, n_guides_ - n);
      const Index k = needy_output(random);
      const Derivatives run{&readouts_.residuals()(first, k), &readouts_.curvatures()(first, k), n};
      RowSample sample = sample_rows(run, chances_for(run, n_sampled), random);
      draw_nest({inputs_, first, std::move(sample), chances, readouts_.loss_scale()}, random,
                fresh.subspan(nest * kDepth, kDepth));
    });
    for (double& gain : recent_gains_) gain = kGainMemory * gain + kLeastInputGain;
    for (const Wall& wall : fresh) recent_gains_[wall.input] += wall.gain;
    steps.push_back(readouts_.add_round(fresh));
  }

 private:
  // Inputs that lately gave gains are drawn more often, but every input keeps a chance.
  std::vector<double> input_chances() const {
    const double total = std::accumulate(recent_gains_.begin(), recent_gains_.end(), 0.0);
    std::vector<double> chances;
    for (double gain : recent_gains_)
      chances.push_back(kChanceByGain * gain / total +
                        (1 - kChanceByGain) / double(inputs_.x.cols));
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
  const NestInputs& inputs_;
  Random random_;
  Readouts readouts_;
  std::vector<double> recent_gains_;
};

// `steps` has the readout of each round, from the split's first `n_fitted` rows.
Term term_of(const Data& data, Index s, std::span<const Wall> walls,
             std::span<const FloatMatrix> steps, Index n_fitted) {
  const Index n_nests = std::ssize(walls) / kDepth;
  BoxArrays boxes{BasicMatrix<Index>(n_nests, kDepth), Matrix(n_nests, kDepth),
                  Matrix(n_nests, kDepth)};
  Matrix weights(data.n_outputs(), n_nests * kDepth);
  Matrix intercept = Loss(data, data.splits[s]).best_constant(n_fitted);
  for (Index round = 0; round < n_nests / kNests; ++round) {
    const std::span<const Wall> own = walls.subspan(round * kWidth, kWidth);
    const FloatMatrix& readout = steps[round];
    for (Index j = 0; j < kWidth; ++j) {
      const Index nest = round * kNests + j / kDepth, depth = j % kDepth;
      boxes.inputs(nest, depth) = own[j].input;
      boxes.thresholds(nest, depth) = own[j].ramp.threshold;
      boxes.slopes(nest, depth) = own[j].ramp.slope;
      for (Index k = 0; k < weights.rows; ++k) weights(k, depth * n_nests + nest) = readout(j, k);
    }
    for (Index k = 0; k < weights.rows; ++k) intercept(k, 0) += readout(kWidth, k);
  }
  return {{warp_arrays(data.columns[s], data.columns[s].squashed), std::move(boxes)},
          std::move(weights),
          std::move(intercept)};
}

// The same neurons, round by round, with their readouts solved from all the rows.
Term refit(const Data& data, Index s, std::span<const Wall> walls, Random random) {
  const FloatMatrix x = transposed(data.team, data.points[s]);
  Readouts readouts(data, data.splits[s], x, x.rows, random);
  std::vector<FloatMatrix> steps;
  for (Index round = 0; round < std::ssize(walls) / kWidth; ++round)
    steps.push_back(readouts.add_round(walls.subspan(round * kWidth, kWidth)));
  return term_of(data, s, walls, steps, x.rows);
}

}  // namespace

Boxes fit_boxes(const Data& data, Random random) {
  std::vector<NestInputs> inputs;
  for (Index s = 0; s < data.n_splits(); ++s)
    inputs.emplace_back(transposed(data.team, data.points[s]), data.splits[s].n_guides);
  std::vector<Rounds> splits;
  for (Index s = 0; s < data.n_splits(); ++s)
    splits.emplace_back(data, s, inputs[s], random.stream(s));

  Boxes result;
  result.member.held_out = FloatMatrix(data.n_outputs(), data.n_held_out());
  const double limit = most_rounds(data.splits[0].n_guides, effort_per_split(data.effort));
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
  const auto trials = std::make_shared<std::vector<std::vector<FloatMatrix>>>();
  for (Rounds& rounds : splits) trials->push_back(std::move(rounds.steps));
  result.member.trial = [&data, trials, walls = result.walls](Index s) {
    std::vector<Term> terms;
    terms.push_back(term_of(data, s, walls[s], (*trials)[s], data.splits[s].n_guides));
    return terms;
  };
  result.member.finish = [&data, walls = result.walls, random] {
    std::vector<Term> terms(data.n_splits());
    data.team.parallel_for(data.n_splits(), [&](Index s) {
      terms[s] = refit(data, s, walls[s], random.stream(data.n_splits() + s));
    });
    return terms;
  };
  return result;
}

Footprint boxes_footprint(const Shape& shape) {
  const double inputs = (sizeof(float) + 1) * shape.n_columns * shape.n_rows;
  // A nest's run of rows, and four numbers for each in its sample.
  const double nest = sizeof(float) * (kRunPerSample + 4) * sample_size(shape.n_rows);
  return {.passing = shape.n_splits * (inputs + Readouts::bytes(shape)) + shape.n_threads * nest};
}

Footprint box_terms_footprint(const Shape& shape, double n_walls) {
  const double arrays = (sizeof(Index) + 2 * sizeof(double)) * n_walls;
  const double steps = sizeof(float) * shape.n_outputs * n_walls * kColumns / kWidth;
  return {.kept = shape.n_splits * (2 * sizeof(Wall) * n_walls + steps),
          .passing = shape.splits_at_once() * steps,
          .terms = shape.n_splits * (arrays + shape.term_bytes(shape.n_columns, n_walls))};
}

}  // namespace fastelm::guided
