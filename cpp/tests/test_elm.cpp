// Fitting, streaming, searching and predicting, against the normal equations solved by hand.
#include <cmath>

#include "check.hpp"
#include "fastelm/models/elm/batches.hpp"
#include "fastelm/models/elm/search.hpp"
#include "fastelm/models/predict.hpp"

namespace fastelm::test::of_elm {
namespace {

using namespace elm;

constexpr Index kFeatures = 4;
constexpr Task kRegression{false, true, false}, kClassification{true, true, true};

// Weighted rows under a random layer of tanh neurons, with noisy numbers or classes as targets.
struct Data {
  Data(Index n_rows, Index width, Index n_outputs, bool classifies = false)
      : x(random_matrix(kFeatures, n_rows)),
        w(random_matrix(width, kFeatures)),
        b(random_matrix(width, 1)),
        h(width, n_rows),
        t(random_matrix(n_outputs, n_rows)),
        map{{zeros, ones},
            {std::make_shared<LayerNeurons>(
                Layer<double>{w, b.data, nullptr, Activation("tanh")})}},
        mapped({n_rows, kFeatures, x.data, nullptr, kFeatures, 1}, map) {
    for (Index i = 0; i < n_rows; ++i) {
      for (Index j = 0; j < width; ++j) {
        double z = b(j, 0);
        for (Index f = 0; f < kFeatures; ++f) z += w(j, f) * x(f, i);
        h(j, i) = std::tanh(z);
      }
      for (Index m = 0; m < n_outputs; ++m) t(m, i) = std::sin(2 * x(m, i)) + t(m, i) / 4;
      weights.push_back(0.5 + double(i % 4) / 2);
      if (!classifies) continue;
      labels.push_back(std::max_element(t.column(i), t.column(i) + n_outputs) - t.column(i));
      for (Index m = 0; m < n_outputs; ++m) t(m, i) = m == labels[i];
    }
  }

  // `row_weights` must outlive the result.
  Examples examples(const std::vector<double>& row_weights) const {
    const Targets targets =
        labels.empty() ? Targets{t.rows, nullptr, t.data} : Targets{t.rows, labels.data()};
    return {mapped, targets, row_weights.data(), {}};
  }

  // The weights, with none for the rows that are not kept.
  std::vector<double> only(const std::function<bool(Index)>& is_kept) const {
    std::vector<double> some = weights;
    for (Index i = 0; i < h.cols; ++i) some[i] *= is_kept(i);
    return some;
  }

  // alpha + rate / (1 - rate) sum_i w_i h_ij^2 for each of the first `width` neurons.
  std::vector<double> penalties(Index width, double alpha, double rate = 0) const {
    std::vector<double> each(width, alpha);
    for (Index i = 0; i < h.cols; ++i) {
      for (Index j = 0; j < width; ++j)
        each[j] += rate / (1 - rate) * weights[i] * h(j, i) * h(j, i);
    }
    return each;
  }

  // The outputs of all rows under the textbook ridge, by Gauss-Jordan elimination in long double.
  // The intercept is one more neuron, which is always 1 and has no penalty.
  Matrix ridge(const std::vector<double>& row_weights, const std::vector<double>& penalty,
               bool intercept = true) const {
    const Index width = std::ssize(penalty), n = width + intercept;
    const auto entry = [&](Index j, Index i) -> long double {
      return j < width ? h(j, i) : j < n ? 1 : t(j - n, i);
    };
    std::vector a(n, std::vector<long double>(n + t.rows));
    for (Index j = 0; j < n; ++j) {
      for (Index k = 0; k < n + t.rows; ++k) {
        for (Index i = 0; i < h.cols; ++i) a[j][k] += row_weights[i] * entry(j, i) * entry(k, i);
      }
      if (j < width) a[j][j] += penalty[j];
    }
    for (Index pivot = 0; pivot < n; ++pivot) {
      for (Index j = 0; j < n; ++j) {
        const long double factor = j == pivot ? 0 : a[j][pivot] / a[pivot][pivot];
        for (Index k = 0; k < n + t.rows; ++k) a[j][k] -= factor * a[pivot][k];
      }
    }
    Matrix outputs = Matrix::zeros(t.rows, h.cols);
    for (Index i = 0; i < h.cols; ++i) {
      for (Index m = 0; m < t.rows; ++m) {
        for (Index j = 0; j < n; ++j) outputs(m, i) += double(entry(j, i) * a[j][n + m] / a[j][j]);
      }
    }
    return outputs;
  }

  // The outputs of `rows`, each from a refit without its fold.
  Matrix refits(Indices fold_ids, Indices rows, const std::vector<double>& penalty,
                bool intercept = true) const {
    Matrix outputs(t.rows, std::ssize(rows));
    for (Index fold = 0; fold <= std::ranges::max(fold_ids); ++fold) {
      const Matrix all =
          ridge(only([&](Index i) { return fold_ids[i] != fold; }), penalty, intercept);
      for (Index k = 0; k < outputs.cols; ++k) {
        if (fold_ids[rows[k]] == fold) copy(all.columns(rows[k], 1), outputs.columns(k, 1));
      }
    }
    return outputs;
  }

  Matrix predictions(Team& team, const Readout& readout) const {
    const solver::Solution& solution = readout.solution;
    return predict(team, mapped, first_indices(h.cols), transposed(solution.weights),
                   solution.intercept.data);
  }

  // Gives the last neuron the weights of the first, so that H loses a rank and spans the same.
  void repeat_first_neuron() {
    for (Matrix* part : {&w, &b, &h})
      copy(part->row_range(0, 1), part->row_range(part->rows - 1, 1));
  }

  Matrix x, w, b, h, t;  // a column of x, h or t is one row of the data
  std::vector<double> weights, zeros = std::vector<double>(kFeatures, 0),
                               ones = std::vector<double>(kFeatures, 1);
  std::vector<Index> labels;
  FeatureMap map;
  MappedRows mapped;
};

bool took(const Trace& trace, std::string_view route,
          solver::Verdict verdict = solver::Verdict::kSolved) {
  return std::ranges::any_of(trace, [&](const solver::Step& step) {
    return step.route == route && step.verdict == verdict;
  });
}

TEST(an_elm_is_the_textbook_ridge_on_each_route) {
  for (const Index n_rows : {12, 200, 1500}) {
    const Data data(n_rows, 16, 2);
    for (const bool intercept : {false, true}) {
      for (const auto& [alpha, rate] : {std::pair(0.1, 0.0), {0.0, 0.2}, {0.1, 0.2}}) {
        const Fit found =
            fit(team, data.examples(data.weights), {alpha, rate}, {false, intercept, false});
        const Matrix expected =
            data.ridge(data.weights, data.penalties(16, alpha, rate), intercept);
        CHECK(relative_error(data.predictions(team, found.readout), expected) < 1e-10);
        CHECK(took(found.trace, n_rows < 16 ? "dual" : "primal"));
      }
    }
  }
}

TEST(a_singular_fit_takes_a_second_pass_and_the_weights_of_least_norm) {
  Data data(1500, 9, 1);
  data.repeat_first_neuron();
  const Fit found = fit(team, data.examples(data.weights), {0.0}, kRegression);
  CHECK(took(found.trace, "primal", solver::Verdict::kRefused) && took(found.trace, "factor"));
  CHECK(took(found.trace, "triangle", solver::Verdict::kPrepared));
  const Matrix expected = data.ridge(data.weights, data.penalties(8, 0));
  CHECK(relative_error(data.predictions(team, found.readout), expected) < 1e-9);
  const Matrix& weights = found.readout.solution.weights;
  CHECK(relative_error(weights.row_range(0, 1), weights.row_range(8, 1)) < 1e-9);
}

TEST(rows_in_batches_or_blocks_give_the_fit_of_them_all) {
  for (const double alpha : {0.1, 0.0}) {
    Data data(1500, 9, 2);
    data.repeat_first_neuron();
    const Matrix expected = data.ridge(data.weights, data.penalties(alpha > 0 ? 9 : 8, alpha));
    std::vector<std::vector<double>> parts;
    for (const auto& [first, end] : {std::pair(0, 3), {3, 1200}, {1200, 1210}, {1210, 1500}}) {
      parts.push_back(data.only([from = first, to = end](Index i) { return from <= i && i < to; }));
    }

    std::optional<Evidence> stream;
    for (const auto& part : parts)
      stream = add_batch(team, stream ? &*stream : nullptr, data.examples(part), alpha);
    CHECK(stream->summary.form == (alpha > 0 ? Form::kScatter : Form::kTriangle));
    const Readout streamed = solve_evidence(team, *stream, {alpha}, kRegression);
    CHECK(relative_error(data.predictions(team, streamed), expected) < 1e-9);

    const auto pass = [&](Index capacity, const auto& of_block) {
      Evidence all = of_block(data.examples(parts[0]));
      for (const auto& part : std::span(parts).subspan(1))
        all = merge(team, all, of_block(data.examples(part)), capacity);
      return all;
    };
    const Source blocks{
        1500, 9,
        [&](Index capacity) {
          return pass(capacity,
                      [&](const Examples& block) { return gather(team, block, capacity); });
        },
        [&] {
          return pass(0, [&](const Examples& block) { return gather_triangle(team, block); })
              .summary;
        }};
    const Fit merged = fit(team, blocks, {alpha}, kRegression);
    CHECK(relative_error(data.predictions(team, merged.readout), expected) < 1e-9);
    CHECK(merged.evidence.n_rows == 1500 && merged.evidence.sample.keys == stream->sample.keys);
  }
}

TEST(each_target_takes_the_penalty_of_least_leave_one_out_error) {
  const Data data(25, 8, 2);
  const std::vector<Index> rows = first_indices(25);
  const Fit found = fit(team, data.examples(data.weights), {}, kRegression);
  for (Index m = 0; m < 2; ++m) {
    const auto error = [&](double alpha) {
      const Matrix outputs = data.refits(rows, rows, data.penalties(8, alpha));
      double sum = 0;
      for (Index i : rows) sum += data.weights[i] * std::pow(outputs(m, i) - data.t(m, i), 2);
      return sum;
    };
    const double chosen = found.readout.solution.penalties.at(m), least = error(chosen);
    for (const double decades : {-2.0, -0.5, 0.5, 2.0})
      CHECK(least <= error(chosen * std::pow(10, decades)));
    const Matrix expected = data.ridge(data.weights, data.penalties(8, chosen));
    CHECK(relative_error(data.predictions(team, found.readout).row_range(m, 1),
                         expected.row_range(m, 1)) < 1e-9);
  }
}

TEST(a_classifier_is_the_ridge_on_one_hot_targets_with_calibrated_probabilities) {
  const Data data(600, 12, 3, true);
  const Fit found = fit(team, data.examples(data.weights), {}, kClassification);
  const Matrix outputs = data.predictions(team, found.readout);
  const double alpha = found.readout.solution.penalties.at(0);
  CHECK(relative_error(outputs, data.ridge(data.weights, data.penalties(12, alpha))) < 1e-9);

  const Matrix p = probabilities(team, found.readout.link, outputs);
  double right = 0, confidence = 0;
  for (Index i = 0; i < p.cols; ++i) {
    const Index best =
        std::max_element(outputs.column(i), outputs.column(i) + 3) - outputs.column(i);
    CHECK(std::abs(p(0, i) + p(1, i) + p(2, i) - 1) < 1e-12 &&
          p(best, i) == max_abs(p.columns(i, 1)));
    right += best == data.labels[i];
    confidence += p(best, i);
  }
  // The count of right answers has a standard deviation under sqrt(600) / 2.
  CHECK(right > 400 && std::abs(right - confidence) < std::sqrt(600));
}

TEST(a_search_gives_the_outputs_of_refits) {
  const Data data(14, 16, 2);
  const std::vector<Index> widths{5, 16}, tested{1, 8};
  const std::vector<Penalty> penalties{{0.01}, {1.0}};
  const auto training = data.only([](Index i) { return i != 1 && i != 8; });
  const Trials left_out =
      try_layer(team, data.mapped, data.examples(data.weights), {}, widths, penalties, kRegression);
  const Trials split =
      try_layer(team, data.mapped, data.examples(training), tested, widths, penalties, kRegression);
  CHECK(took(left_out.trace, "primal") && took(left_out.trace, "dual"));
  std::vector<Index> one_fold(14, -1);
  one_fold[1] = one_fold[8] = 0;
  for (Index k = 0; k < 4; ++k) {
    const auto penalty = data.penalties(widths[k / 2], *penalties[k % 2].alpha);
    CHECK(relative_error(left_out.trials[k].outputs,
                         data.refits(first_indices(14), left_out.rows, penalty)) < 1e-9);
    CHECK(relative_error(split.trials[k].outputs, data.refits(one_fold, tested, penalty)) < 1e-9);
  }
}

TEST(shared_folds_give_the_outputs_of_refits) {
  const std::vector<Index> widths{4, 14};
  const std::vector<Penalty> listed{{0.01}, {0.0, 0.1}, {1.0}, {0.5, 0.2}, {0.0, 0.3}},
      automatic{{}, {{}, 0.1}};
  // Past kJudgedRows, H is not held.
  for (const Index n_rows : {Index{12}, Index{150}, kJudgedRows + 2}) {
    Data data(n_rows, 14, 1);
    data.weights[5] = 0;
    std::vector<Index> fold_ids;
    for (Index i = 0; i < n_rows; ++i) fold_ids.push_back(i % 3);
    for (const bool intercept : {false, true}) {
      for (const auto& penalties : {listed, automatic}) {
        if (n_rows > kJudgedRows && !intercept) continue;  // the oracle is slow
        const Trials found = try_folds(team, data.examples(data.weights), fold_ids, widths,
                                       penalties, {false, intercept, false});
        CHECK(std::ssize(found.rows) == n_rows - 1 && found.trials.size() == 2 * penalties.size());
        for (std::size_t k = 0; k < found.trials.size(); ++k) {
          const Trial& trial = found.trials[k];
          const Penalty& asked = penalties[k % penalties.size()];
          const auto penalty =
              data.penalties(widths[k / penalties.size()], asked.alpha.value_or(trial.alphas[0]),
                             asked.expected_dropout);
          CHECK(relative_error(trial.outputs,
                               data.refits(fold_ids, found.rows, penalty, intercept)) < 1e-7);
        }
      }
    }
  }
}

}  // namespace
}  // namespace fastelm::test::of_elm
