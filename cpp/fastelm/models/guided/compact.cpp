#include "fastelm/models/guided/compact.hpp"

#include <bit>
#include <numeric>

#include "fastelm/models/guided/tuning/compact.hpp"
#include "fastelm/models/predict.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::compacting;

Index rows_to_compare(Index n_rows, Index n_outputs) {
  return std::min(n_rows, std::max(kUsualCells / n_outputs, kLeastRows));
}

// Gives each term a group of its own, where `sum_of` had joined layers.
void take_apart(Model& model) {
  std::vector<NeuronGroup> groups;
  auto size = model.term_sizes.begin();
  for (NeuronGroup& group : model.groups) {
    const auto* layer = std::get_if<LayerArrays>(&group.neurons);
    if (!layer || layer->biases.rows == *size) {
      groups.push_back(std::move(group));
      ++size;
      continue;
    }
    const auto& [columns, knots, levels, others, factors] = group.warp;
    for (Index first = 0; first < layer->biases.rows; first += *size++) {
      groups.push_back({{columns, copy_of(knots), copy_of(levels), others, factors},
                        LayerArrays{layer->activation,
                                    copy_of(layer->weights_transposed.row_range(first, *size)),
                                    copy_of(layer->biases.row_range(first, *size))}});
    }
  }
  model.groups = std::move(groups);
}

// The time that dropping a term saves, or zero if it must stay. Linear terms carry the trend beyond
// the data, and boxes the rules for rare rows, neither of which a sample shows. Both are cheap.
double saving(const NeuronGroup& group) {
  const auto work = [](ConstView a) {
    return double(a.rows) * (double(a.cols) + kInputsPerFunction);
  };
  if (const auto* radial = std::get_if<RadialArrays>(&group.neurons)) return work(radial->centres);
  const auto* layer = std::get_if<LayerArrays>(&group.neurons);
  return layer && layer->activation == "softplus" ? work(layer->weights_transposed) : 0;
}

// The terms on a sample of the training rows.
struct Comparison {
  Matrix means;  // n_outputs x terms
  // Changing the terms' factors by d, about their means, adds d' curvature d / 2 to the log loss,
  // or to half the squared error. It is an upper triangle.
  Matrix curvature;
  // The log loss or the squared error. Training rows make it too small, but the terms also agree
  // more on them than on new rows, so the two are in proportion.
  double loss = 0;
};

// Replaces one row's logits by probabilities, and returns its log loss.
double to_probabilities(std::span<double> logits, Index label) {
  const double top = std::ranges::max(logits), own = logits[label];
  double sum = 0;
  for (double& each : logits) sum += each = std::exp(each - top);
  for (double& each : logits) each /= sum;
  return std::log(sum) + top - own;
}

Comparison compare_terms(const Data& data, const Model& model) {
  const Table& table = data.table;
  const Split& split = data.splits[0];
  const Index m = model.intercept.rows, n = rows_to_compare(split.n_rows(), m);
  std::vector<Index> rows;
  std::vector<double> weights;
  for (const Row& row : std::span(split.rows).first(n)) {
    rows.push_back(row.source);
    weights.push_back(row.weight * table.class_weight(row.source));
  }
  const double heaviest = std::ranges::max(weights);
  for (double& weight : weights) weight /= heaviest;
  weights = normalised(std::move(weights));

  const ModelMap map(model);
  Matrix parts = group_outputs(data.team, MappedRows(table.x, map.get()), rows, model.weights);
  Comparison result{Matrix::zeros(m, parts.cols), {}};
  for (Index i = 0; i < n; ++i) add_scaled(weights[i], parts.row_range(i * m, m), result.means);

  for (Index i = 0; i < n; ++i) {
    const View own = parts.row_range(i * m, m);
    std::vector<double> outputs(model.intercept.data, model.intercept.data + m), roots(m);
    for (Index t = 0; t < own.cols; ++t) {
      for (Index k = 0; k < m; ++k) outputs[k] += own(k, t);
    }
    add_scaled(-1, result.means, own);
    if (table.classifies()) {
      result.loss += weights[i] * to_probabilities(outputs, table.targets.labels[rows[i]]);
      for (Index t = 0; t < own.cols; ++t) {
        const double common =
            std::inner_product(outputs.begin(), outputs.end(), own.column(t), 0.0);
        for (Index k = 0; k < m; ++k) own(k, t) -= common;
      }
      for (Index k = 0; k < m; ++k) roots[k] = std::sqrt(outputs[k]);
    }
    for (Index k = 0; k < m && !table.classifies(); ++k) {
      const Response response = model.response(k);
      const double spread = split.targets.spread[k], unit = spread > 0 ? 1 / spread : 0;
      const double error = table.targets.values[rows[i] * m + k] - response(outputs[k]);
      result.loss += weights[i] * std::pow(unit * error, 2);
      roots[k] = unit * response.slope(outputs[k]);
    }
    for (Index k = 0; k < m; ++k) scale(own.row_range(k, 1), std::sqrt(weights[i]) * roots[k]);
  }
  result.curvature = gram(data.team, parts, Op::T);
  return result;
}

// Backward elimination. With C the inverse of the curvature, dropping term t costs f[t]^2 / C[t, t]
// once the other factors f have moved along column t of C. Terms that save nothing keep a factor 1.
std::vector<double> choose_factors(const Data& data, Comparison& terms,
                                   std::span<const double> savings) {
  const Index n = std::ssize(savings);
  const View curvature = terms.curvature;
  mirror_upper(curvature);
  const double variance = std::accumulate(curvature.data, curvature.data + n * n, 0.0);
  double allowed = std::min(2 * kMostLoss / data.effort * terms.loss, kMostVariance * variance);
  for (Index t = 0; t < n; ++t) curvature(t, t) = (1 + kRidge) * curvature(t, t) + tuning::kTiny;

  std::vector<double> factors(n, 1);
  if (cholesky(data.team, curvature) < n) return factors;
  Matrix inverse = identity(n);
  solve_cholesky(data.team, curvature, inverse);
  std::vector<bool> is_free(n, true);
  const auto fix = [&](Index t, double factor) {
    const Matrix along = copy_of(inverse.columns(t, 1));
    const double change = factor - factors[t];
    is_free[t] = false;
    for (Index j = 0; j < n; ++j) {
      if (!is_free[j]) continue;
      factors[j] += change * along(j, 0) / along(t, 0);
      add_scaled(-along(j, 0) / along(t, 0), along, inverse.columns(j, 1));
    }
    factors[t] = factor;
  };
  for (Index t = 0; t < n; ++t) {
    if (savings[t] == 0) fix(t, 1);
  }
  const auto cost = [&](Index t) { return factors[t] * factors[t] / inverse(t, t); };
  while (true) {
    Index best = -1;
    for (Index t = 0; t < n; ++t) {
      if (!is_free[t] || !(cost(t) < allowed)) continue;
      if (best < 0 || cost(t) / savings[t] < cost(best) / savings[best]) best = t;
    }
    if (best < 0) break;
    allowed -= cost(best);
    fix(best, 0);
  }
  for (double& factor : factors) factor = coarse(factor);
  return factors;
}

// Rounds each mantissa to so many bits. Unlike a narrower type, that works at any magnitude.
void shorten(View a, int n_bits) {
  const std::uint64_t last = std::uint64_t{1} << (std::numeric_limits<double>::digits - 1 - n_bits);
  for (double& value : std::span(a.data, a.rows * a.cols)) {
    value = std::bit_cast<double>((std::bit_cast<std::uint64_t>(value) + last / 2) & ~(last - 1));
  }
}

// Only what has no unit is rounded, or else the model would depend on the units. That leaves out
// the knots, the weights on X itself, and the readout of a numeric target.
void shorten(Term& term, bool classifies) {
  if (classifies) shorten(term.weights, kSummedBits);
  if (auto* radial = std::get_if<RadialArrays>(&term.neurons)) {
    for (Matrix* each : {&radial->centres, &radial->projection}) shorten(*each, kNeuronBits);
    shorten(term.warp.levels, kSummedBits);
  } else if (auto* layer = std::get_if<LayerArrays>(&term.neurons); layer && saving(term) > 0) {
    shorten(layer->weights_transposed, kNeuronBits);
  }
}

}  // namespace

void compact(const Data& data, Model& model) {
  if (model.groups.empty()) return;
  take_apart(model);
  std::vector<double> savings;
  for (const NeuronGroup& group : model.groups) savings.push_back(saving(group));
  Comparison comparison = compare_terms(data, model);
  const std::vector<double> factors = choose_factors(data, comparison, savings);

  std::vector<Term> terms;
  for (Index t = 0, first = 0; t < std::ssize(factors); first += model.term_sizes[t++]) {
    add_scaled(1 - factors[t], comparison.means.columns(t, 1), model.intercept);
    if (factors[t] == 0) continue;
    Term term{
        std::move(model.groups[t]), copy_of(model.weights.columns(first, model.term_sizes[t])), {}};
    scale(term.weights, factors[t]);
    shorten(term, data.table.classifies());
    terms.push_back(std::move(term));
  }
  model.weights = {};
  Model smaller = sum_of(model.n_columns, std::move(terms), std::move(model.intercept));
  smaller.lookups = std::move(model.lookups);
  smaller.responses = std::move(model.responses);
  model = std::move(smaller);
}

Footprint compact_footprint(const Shape& shape) {
  const Index n_outputs = Index(shape.n_model_outputs);
  const double n_cells = double(n_outputs * rows_to_compare(Index(shape.n_rows), n_outputs));
  return {.passing = sizeof(double) * n_cells * kMostTermsOfSplit * shape.n_splits};
}

}  // namespace fastelm::guided
