#include "fastelm/evidence/safe_sums.hpp"

#include <cmath>
#include <numeric>

#include "fastelm/rows/partition.hpp"
#include "fastelm/rows/quantiles.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

// Coarse sums keep one direction for this many rows, so that no row has a direction to itself.
constexpr Index kRowsPerDirection = 5;
// The sums hold the mean in H of the rows of a class, or of those that alone stir a neuron. If they
// are fewer than this, a search finds them from it.
constexpr Index kFewRows = 5;
// A neuron whose spread is less than this share of its sum of squares varies only by rounding.
constexpr double kSquaresRounding = 1e-10;
constexpr double kMeanRounding = 1e-13;  // of the mean of equal numbers, against their size
// With this share of the weight, some rows are all that the sums tell of.
constexpr double kNearlyAll = 0.999;

double mean_weight(const Sample& sample) {
  return std::accumulate(sample.weights.begin(), sample.weights.end(), 0.0) / double(sample.size());
}

double two_heaviest(std::vector<double> weights) {
  std::ranges::sort(weights, std::greater());
  return weights[0] + (weights.size() > 1 ? weights[1] : 0);
}

// About how many rows with different features the sample stands for.
Index count_distinct(const Evidence& evidence, double weight, const Provenance& provenance) {
  const Sample& sample = evidence.sample;
  std::vector<Key> keys;
  for (Index i = 0; i < sample.size(); ++i) {
    keys.push_back(simd::hash_row(sample.columns.column(i), evidence.n_neurons));
  }
  const std::vector<Index> firsts = first_equal(keys);
  double count = double(count_groups(firsts));
  if (!sample.complete && sample.size() >= kKeptRows) {
    // The sample is uniform among the distinct rows, so they number the total weight over its mean
    // weight. Those may differ in their targets alone. Then features recur in the sample, and the
    // numbers seen once and twice tell how many were missed (Chao's estimator).
    const std::vector<double> copies = group_totals(firsts, std::vector<double>(keys.size(), 1));
    const double once = double(std::ranges::count(copies, 1));
    const double twice = double(std::ranges::count(copies, 2)) / 2;
    const double unseen = once * (once - 1) / (2 * (twice + 1));
    count = std::max(count, std::min(count + unseen, weight / mean_weight(sample)));
  }
  if (!sample.complete && provenance.forgetting < 1) count *= provenance.remembered_per_sampled;
  return std::min(Index(std::rint(count)), evidence.n_rows);
}

// The heaviest rows take the first directions, so rows count as (sum w)^2 / sum w^2.
Index coarse_rank(const Evidence& evidence, Index n_distinct, double forgetting) {
  const double mean = mean_weight(evidence.sample);
  double squares = 0;
  for (double weight : evidence.sample.weights) squares += std::pow(weight / mean, 2);
  double n_rows = double(n_distinct) * double(evidence.sample.size()) / squares;
  if (forgetting < 1) n_rows = std::min(n_rows, (1 + forgetting) / (1 - forgetting));
  return std::clamp(Index(n_rows / kRowsPerDirection), Index{1}, evidence.n_neurons);
}

// The median over the sample of one neuron or output, and how many members have another value.
struct Usual {
  double value;
  Index n_others;

  Usual(const Sample& sample, Index entry) {
    std::vector<Counted> values;
    for (Index i = 0; i < sample.size(); ++i) values.push_back({sample.columns(entry, i)});
    value = median(values);
    n_others = sample.size() - std::ranges::count(values, value, &Counted::value);
  }
};

// Whether some rows, but very few, have `value` in an output that is otherwise `other`. They number
// their total weight over the mean weight of the sampled ones.
bool few_have(const Sample& sample, const Summary& all, Index entry, double value, double other) {
  const auto share_in = [&](double mean) { return (mean - other) / (value - other); };
  double n_sampled = 0, sampled_weight = 0;
  for (Index i = 0; i < sample.size(); ++i) {
    n_sampled += share_in(sample.columns(entry, i));
    sampled_weight += share_in(sample.columns(entry, i)) * sample.weights[i];
  }
  const double typical = n_sampled > 0 ? sampled_weight / n_sampled : mean_weight(sample);
  const double share = share_in(all.mean(entry, 0));
  return share > kMeanRounding * std::abs(other) &&
         std::rint(all.weight * share / typical) < kFewRows;
}

// Whether an output is the same in all rows but a very few. `all` has their weight and mean.
bool an_output_singles_out(const Evidence& evidence, const Summary& all, bool classifies) {
  const Sample& sample = evidence.sample;
  const Index first = evidence.n_neurons, end = sample.columns.rows;
  // Classes are marked by 0 and 1, and the labels of a multilabel model by -1 and 1.
  bool labels = false;
  for (Index i = 0; i < sample.size(); ++i) {
    for (Index entry = first; entry < end; ++entry) labels |= sample.columns(entry, i) < 0;
  }
  for (Index entry = first; entry < end; ++entry) {
    if (sample.complete) {
      const Index n_others = Usual(sample, entry).n_others;
      if (n_others > 0 && n_others < kFewRows) return true;
    } else if (classifies) {
      if (few_have(sample, all, entry, 1, labels ? -1 : 0)) return true;
      if (labels && few_have(sample, all, entry, -1, 1)) return true;
    }
  }
  return false;
}

// The same for a column of H, as a direct link to a rare category is, or a ReLU that is mostly off.
//
// With d a row's distance from the usual value, (sum w d)^2 / sum w d^2 is about the weight of the
// rows that differ, sampled or not.
bool a_neuron_singles_out(const Evidence& evidence, const Summary& all) {
  if (evidence.sample.size() < 2 * kFewRows) return false;  // too few to show a usual value
  const std::vector<double> sums = neuron_squares(evidence, evidence.n_neurons);
  const double weight_of_few = (kFewRows - 0.5) * mean_weight(evidence.sample);
  for (Index j = 0; j < evidence.n_neurons; ++j) {
    const Usual usual(evidence.sample, j);
    const double mean = all.mean(j, 0), squares = sums[j] / all.weight;
    const double spread = squares - usual.value * (2 * mean - usual.value);  // the mean of d^2
    if (usual.n_others < kFewRows && spread > kSquaresRounding * squares &&
        all.weight * std::pow(mean - usual.value, 2) < weight_of_few * spread) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<SafeSums> safe_sums(Team& team, const Evidence& evidence, ConstView weights,
                                  const Provenance& provenance) {
  if (evidence.sample.size() == 0) throw std::invalid_argument("the evidence has no sample");
  const Index width = evidence.n_neurons;
  const Summary& own = evidence.summary;
  const bool has_moments = evidence.has_moments(width);
  Summary of_sample;
  if (!has_moments) of_sample = summarise_sample(team, evidence, width, Form::kNone);
  const Summary& all = has_moments ? own : of_sample;
  if (two_heaviest(evidence.sample.weights) >= kNearlyAll * all.weight) return {};

  // Under forgetting, the later rows take the places of the earlier ones.
  const Index n_later = count_distinct(evidence, all.weight, provenance);
  const Index n_distinct = provenance.forgetting < 1 ? std::max(n_later, provenance.n_earlier)
                                                     : n_later + provenance.n_earlier;
  // Coarse sums hide no later rows until they have as many directions as there are neurons.
  const bool outnumber_neurons =
      n_later > width || provenance.earlier_exact || n_distinct >= kRowsPerDirection * width;
  const bool singled_out = an_output_singles_out(evidence, all, provenance.classifies) ||
                           a_neuron_singles_out(evidence, all);
  if (outnumber_neurons && !singled_out) {
    Sample none{{}, {}, Matrix(evidence.sample.columns.rows, 0), false};
    Summary exact = summary_in(team, evidence, has_moments ? own.form : Form::kTriangle);
    return SafeSums{n_distinct, Evidence{width, evidence.n_rows, evidence.mask_rate,
                                         std::move(none), std::move(exact)}};
  }
  const double rate = provenance.expected_dropout;
  const Coarsening how{coarse_rank(evidence, n_distinct, provenance.forgetting), singled_out,
                       rate / (1 - rate)};
  return SafeSums{n_distinct,
                  CoarseSums{all.weight, copy_of(all.mean), coarsen(team, evidence, weights, how)}};
}

}  // namespace fastelm
