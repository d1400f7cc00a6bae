#include "fastelm/guided/fit.hpp"

#include <numeric>

#include "fastelm/guided/blend.hpp"
#include "fastelm/guided/box_rounds.hpp"
#include "fastelm/guided/hinges.hpp"
#include "fastelm/guided/linear.hpp"
#include "fastelm/guided/radials.hpp"

namespace fastelm::guided {
namespace {

// The random streams of the stages.
enum Stream { kRows, kSplits, kHinges, kBoxes, kSketches };

template <class Make>
Radials radials_in(const Data& data, const Make& make_space) {
  std::vector<Space> spaces(data.n_splits());
  data.team.parallel_for(data.n_splits(), [&](Index s) { spaces[s] = make_space(s); });
  return Radials(data, std::move(spaces));
}

// Radial members start small, since their cost grows with the square of their centres. The one with
// the largest share then doubles its centres, for as long as that pays.
Blend add_radials(const Data& data, std::vector<Radials> radials, std::vector<Member>& members) {
  const Index first = std::ssize(members), n_guides = data.splits[0].n_guides;
  const double breadth = std::sqrt(data.effort);
  const Index first_size = Index(512.0 * breadth) + 16,
              largest = std::min(8 * first_size, Index(8192));
  std::vector<Index> sizes(radials.size(), first_size);
  for (Radials& each : radials) members.push_back(each.fit(first_size));
  Blend best = blend(data, members);

  std::vector<bool> may_grow(radials.size(), true);
  while (true) {
    Index r = -1;
    for (Index other = 0; other < std::ssize(radials); ++other) {
      const double share = best.shares[first + other];
      const bool is_open =
          may_grow[other] && sizes[other] < std::min(n_guides, largest) && share >= 0.15;
      if (is_open && (r < 0 || share > best.shares[first + r])) r = other;
    }
    if (r < 0) return best;
    sizes[r] *= 2;
    members[first + r] = {};  // frees its Gram matrices before the larger ones are made
    members[first + r] = radials[r].fit(sizes[r]);
    const double loss_before = best.loss;
    best = blend(data, members);
    may_grow[r] = 1 - best.loss / loss_before > 0.006 * double(sizes[r]) / double(first_size) / 2;
  }
}

// From the outputs that were fitted to those that were asked for.
Matrix in_users_terms(const Problem& problem, const Targets& targets, ConstView fitted) {
  Matrix result = Matrix::zeros(problem.n_outputs, fitted.cols);
  for (Index k = 0; k < problem.n_outputs; ++k) {
    const bool is_pair = fitted.rows < problem.n_outputs;
    const double factor = is_pair ? double(k) - 0.5 : targets.spread[k];
    add_scaled(factor, fitted.row_range(is_pair ? 0 : k, 1), result.row_range(k, 1));
  }
  return result;
}

Matrix column_of(std::span<const double> values) {
  const Index n = std::ssize(values);
  return copy_of({values.data(), n, 1, n});
}

void set_intercept(const Problem& problem, const Targets& targets, ConstView fitted,
                   Fitted& result) {
  result.intercept = in_users_terms(problem, targets, fitted);
  if (problem.values) add_scaled(1, column_of(targets.offset), result.intercept);
}

Fitted assemble(const Data& data, std::span<Member> members, const Blend& blended) {
  const Problem& problem = data.problem;
  const Targets& targets = data.splits[0].targets;
  Fitted result;
  result.importance.resize(problem.x.n_columns);
  Matrix intercept = column_of(blended.intercept);
  for (Index m = 0; m < std::ssize(members); ++m) {
    const Member member = std::move(members[m]);
    if (blended.factors[m] == 0) continue;
    std::vector<Part> parts = member.finish();
    const double factor = blended.factors[m] / double(parts.size());
    for (Part& part : parts) {
      add_scaled(factor, std::exchange(part.intercept, {}), intercept);
      scale(part.weights, factor);
      part.weights = in_users_terms(problem, targets, part.weights);
      result.parts.push_back(std::move(part));
    }
    const double total =
        std::accumulate(member.importance.begin(), member.importance.end(), 1e-300);
    for (Index j = 0; j < problem.x.n_columns; ++j) {
      result.importance[j] += blended.shares[m] * member.importance[j] / total;
    }
  }
  set_intercept(problem, targets, intercept, result);
  if (problem.labels) return result;
  result.residuals = in_users_terms(problem, targets, blended.residuals);
  for (const Split& split : data.splits) {
    for (Index i = split.n_guides; i < split.n_rows(); ++i)
      result.residual_weights.push_back(split.rows[i].weight);
  }
  return result;
}

Fitted constant_model(const Problem& problem, std::span<const Row> rows) {
  const Targets targets = targets_of(problem, rows);
  Fitted result;
  result.importance.resize(problem.x.n_columns);
  set_intercept(problem, targets, column_of(constant_outputs(targets, problem.labels != nullptr)),
                result);
  result.residuals = Matrix(problem.n_outputs, 0);
  return result;
}

}  // namespace

Fitted fit(Team& team, const Problem& problem, double effort, std::uint64_t seed) {
  const Random random(seed);
  const std::vector<Row> rows = distinct_rows(team, problem, random.stream(kRows));
  if (rows.empty()) throw std::invalid_argument("no row has a positive weight");
  const auto squashed = [&](const Columns& columns, std::span<const Row> some) {
    return warped_rows(team, problem.x, some, columns.warp(columns.squashed));
  };
  const Columns unguided = learn_columns(team, problem, rows, {});
  const std::vector<Split> splits =
      make_splits(team, problem, rows, squashed(unguided, rows), effort, random.stream(kSplits));
  if (splits.empty()) return constant_model(problem, rows);
  std::vector<Columns> columns;
  std::vector<FloatMatrix> points;
  for (const Split& split : splits) {
    const std::span guides = std::span(split.rows).first(split.n_guides);
    columns.push_back(unguided.count() < kMostColumns ? unguided.copy()
                                                      : learn_columns(team, problem, rows, guides));
    points.push_back(squashed(columns.back(), split.rows));
  }
  const Data data{team, problem, splits, columns, points, effort};

  std::vector<Member> members;
  members.push_back(fit_linear(data));
  if (data.n_columns() == kMostColumns) members.push_back(fit_wide_linear(data));
  Hinges hinges = fit_hinges(data, random.stream(kHinges));
  members.push_back(std::move(hinges.member));
  Boxes boxes = fit_boxes(data, random.stream(kBoxes));
  members.push_back(std::move(boxes.member));

  std::vector<Radials> radials;
  const auto add_metric_space = [&](double isotropy) {
    radials.push_back(radials_in(data, [&](Index s) {
      return metric_space(data, s, hinges.metrics[s], isotropy, random.stream(kSketches).stream(s));
    }));
  };
  radials.push_back(radials_in(
      data, [&](Index s) { return wall_space(data, s, hinges.metrics[s], boxes.walls[s]); }));
  add_metric_space(0.02);
  // From few rows the learnt metric is mostly noise, and the plain one is often better.
  if (double(splits[0].n_guides) < 1500.0) add_metric_space(1);
  const Blend blended = add_radials(data, std::move(radials), members);
  return assemble(data, members, blended);
}

}  // namespace fastelm::guided
