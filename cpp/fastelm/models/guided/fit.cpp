#include "fastelm/models/guided/fit.hpp"

#include "fastelm/models/guided/blend.hpp"
#include "fastelm/models/guided/box_rounds.hpp"
#include "fastelm/models/guided/centres.hpp"
#include "fastelm/models/guided/differences.hpp"
#include "fastelm/models/guided/hinges.hpp"
#include "fastelm/models/guided/linear.hpp"
#include "fastelm/models/guided/radials.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::radials;
using tuning::centres::kLeastRecordsToMix;
using tuning::columns::kMostColumns;

// The random streams of the stages.
enum Stream { kRows, kSplits, kHinges, kBoxes, kSketches, kKnots, kCentres };

Index first_centres(double effort) {
  return std::min(Index(kUsualFirstCentres * std::sqrt(effort)) + kSpareCentres, kMostFirstCentres);
}

template <class Make>
Radials radials_in(const Data& data, std::vector<double> importance, Random random,
                   const Make& make_space) {
  std::vector<Space> spaces(data.n_splits());
  data.team.parallel_for(data.n_splits(), [&](Index s) { spaces[s] = make_space(s); });
  return Radials(data, std::move(spaces), std::move(importance), random);
}

// Radial members start small, since their cost grows with the square of their centres. They then
// double their centres for as long as the gain that this promises is worth its cost. The promise is
// the member's share in the blend times what it gained from its last doubling.
Blend add_radials(const Data& data, std::vector<Radials> radials, std::vector<Member>& members) {
  const Index first = std::ssize(members), n_guides = data.splits[0].n_guides;
  const Index first_size = first_centres(data.effort);
  std::vector<Index> sizes(radials.size(), first_size);
  members.resize(first + radials.size());
  data.team.parallel_for(std::ssize(radials), [&](Index r) {
    if (n_guides > first_size) radials[r].fit(first_size / 2);
    members[first + r] = radials[r].fit(first_size);
  });

  while (true) {
    Blend blended = blend(data, members);
    std::vector<double> worth;
    for (Index r = 0; r < std::ssize(radials); ++r) {
      const double growth = double(sizes[r]) / double(first_size);
      const bool has_room = sizes[r] < n_guides && growth < kMostGrowth;
      const double least_gain =
          kLeastGainOfDoubling * growth * growth * double(data.n_splits()) / data.effort;
      worth.push_back(has_room ? blended.shares[first + r] * radials[r].last_gain() / least_gain
                               : 0);
    }
    const Index r = std::ranges::max_element(worth) - worth.begin();
    if (worth[r] < 1) return blended;
    sizes[r] *= 2;
    members[first + r] = {};  // frees its Gram matrices before the larger ones are made
    members[first + r] = radials[r].fit(sizes[r]);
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

// The two columns of a difference share its importance.
void add_importance(const Problem& problem, double share, std::span<const double> of_inputs,
                    std::span<double> of_columns) {
  for (Index j = 0; j < problem.x.n_columns; ++j) of_columns[j] += share * of_inputs[j];
  for (Index k = 0; k < std::ssize(problem.differences); ++k) {
    const Difference& difference = problem.differences[k];
    for (Index j : {difference.column, difference.other}) {
      of_columns[j] += share * of_inputs[problem.x.n_columns + k] / 2;
    }
  }
}

Fitted assemble(const Data& data, std::span<const Member> members, const Blend& blended) {
  const Problem& problem = data.problem;
  const Targets& targets = data.splits[0].targets;
  Fitted result;
  result.differences = problem.differences;
  result.importance.resize(problem.x.n_columns);
  Matrix intercept = column_of(blended.intercept);
  std::vector<std::vector<Part>> finished(members.size());
  data.team.parallel_for(std::ssize(members), [&](Index m) {
    if (blended.factors[m] > 0) finished[m] = members[m].finish();
  });
  for (Index m = 0; m < std::ssize(members); ++m) {
    const Member& member = members[m];
    std::vector<Part>& parts = finished[m];
    if (parts.empty()) continue;
    const double factor = blended.factors[m] / double(parts.size());
    for (Part& part : parts) {
      add_scaled(factor, std::exchange(part.intercept, {}), intercept);
      scale(part.weights, factor);
      part.weights = in_users_terms(problem, targets, part.weights);
      result.parts.push_back(std::move(part));
    }
    add_importance(problem, blended.shares[m], normalised(member.importance), result.importance);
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
  result.has_splits = false;
  return result;
}

}  // namespace

Fitted fit(Team& team, Problem problem, double effort, std::uint64_t seed) {
  const DistinctRows distinct = distinct_rows(team, problem, Random(seed).stream(kRows));
  const std::vector<Row>& rows = distinct.rows;
  if (rows.empty()) throw std::invalid_argument("no row has a positive weight");
  // A model's file holds the seed. Were that all, its reader could draw the blur of each centre and
  // each bend again, and take it off.
  const Random random(simd::mix(distinct.fingerprint, Index(seed)));
  const std::vector<Split> splits =
      make_splits(team, problem, rows, effort, random.stream(kSplits));
  if (splits.empty()) return constant_model(problem, rows);
  problem.differences = close_differences(team, problem, rows);
  const Columns unguided = learn_columns(team, problem, rows, {}, random.stream(kKnots));
  std::vector<Columns> columns(splits.size());
  std::vector<FloatMatrix> points(splits.size());
  team.parallel_for(std::ssize(splits), [&](Index s) {
    const Split& split = splits[s];
    const std::span guides = std::span(split.rows).first(split.n_guides);
    columns[s] = unguided.count() < kMostColumns
                     ? unguided.copy()
                     : learn_columns(team, problem, rows, guides, random.stream(kKnots));
    points[s] =
        warped_rows(team, problem, split.rows, columns[s].warp(columns[s].squashed), coarse);
  });
  const Data data{team, problem, splits, columns, points, effort};

  // The rounds of boxes are too short to share well, so they run beside the other members.
  std::vector<Member> members;
  Hinges hinges;
  Boxes boxes;
  team.parallel_for(2, [&](Index task) {
    if (task == 0) {
      boxes = fit_boxes(data, random.stream(kBoxes));
      return;
    }
    members.push_back(fit_linear(data));
    if (data.n_columns() == kMostColumns) members.push_back(fit_wide_linear(data));
    hinges = fit_hinges(data, random.stream(kHinges));
  });
  const std::vector<double> by_hinges = normalised(hinges.member.importance);
  std::vector<double> by_both = normalised(boxes.member.importance);
  std::ranges::transform(by_both, by_hinges, by_both.begin(), std::plus());
  members.push_back(std::move(hinges.member));
  members.push_back(std::move(boxes.member));

  const auto is_tiny = [](const Split& split) { return split.n_records < kLeastRecordsToMix; };
  if (std::ranges::any_of(splits, is_tiny)) return assemble(data, members, blend(data, members));

  std::vector<Radials> radials;
  const auto for_centres = [&] { return random.stream(kCentres).stream(std::ssize(radials)); };
  const auto add_metric_space = [&](double isotropy) {
    radials.push_back(radials_in(data, by_hinges, for_centres(), [&](Index s) {
      return metric_space(data, s, hinges.metrics[s], isotropy, random.stream(kSketches).stream(s));
    }));
  };
  radials.push_back(radials_in(data, by_both, for_centres(), [&](Index s) {
    return wall_space(data, s, hinges.metrics[s], boxes.walls[s]);
  }));
  add_metric_space(kIsotropy);
  if (splits[0].n_guides < kFewRows) add_metric_space(1);
  const Blend blended = add_radials(data, std::move(radials), members);
  return assemble(data, members, blended);
}

}  // namespace fastelm::guided
