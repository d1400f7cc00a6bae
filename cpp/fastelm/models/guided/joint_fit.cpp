#include "fastelm/models/guided/joint_fit.hpp"

#include "fastelm/models/guided/blend.hpp"
#include "fastelm/models/guided/box_rounds.hpp"
#include "fastelm/models/guided/differences.hpp"
#include "fastelm/models/guided/hinges.hpp"
#include "fastelm/models/guided/likelihood.hpp"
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

Shape shape_of(const Table& table, const SplitSizes& sizes, Index n_inputs, double effort,
               int n_threads) {
  return {.n_rows = double(sizes.n_rows),
          .n_guides = double(sizes.n_guides),
          .n_splits = double(sizes.n_splits),
          .n_inputs = double(n_inputs),
          .n_columns = double(std::min(n_inputs, kMostColumns)),
          .n_outputs = double(table.n_fitted_outputs()),
          .n_model_outputs = double(table.targets.n_outputs),
          .effort = effort,
          .n_threads = double(n_threads)};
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
Blend add_radials(const Data& data, std::vector<Radials> radials, std::vector<Member>& members,
                  const std::function<void(Index n_centres)>& reserve) {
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
    members[first + r] = {};  // frees its summaries before the larger ones are made
    reserve(sizes[r]);
    members[first + r] = radials[r].fit(sizes[r]);
  }
}

// From the outputs that were fitted to those that were asked for. The one logit of two classes is
// shared out between them.
Matrix in_users_terms(const Table& table, const StandardTargets& targets, ConstView fitted) {
  Matrix result = Matrix::zeros(table.targets.n_outputs, fitted.cols);
  for (Index k = 0; k < table.targets.n_outputs; ++k) {
    const bool is_pair = fitted.rows < table.targets.n_outputs;
    const double factor = is_pair ? double(k) - 0.5 : targets.spread[k];
    add_scaled(factor, fitted.row_range(is_pair ? 0 : k, 1), result.row_range(k, 1));
  }
  return result;
}

Matrix column_of(std::span<const double> values) {
  const Index n = std::ssize(values);
  return copy_of({values.data(), n, 1, n});
}

void set_intercept(const Table& table, const StandardTargets& targets, ConstView fitted,
                   JointFit& result) {
  result.intercept = in_users_terms(table, targets, fitted);
  if (table.targets.values) add_scaled(1, column_of(targets.offset), result.intercept);
}

// The two columns of a difference share its importance.
void add_importance(const WidenedTable& table, double share, std::span<const double> of_inputs,
                    std::span<double> of_columns) {
  for (Index j = 0; j < table.x.n_columns; ++j) of_columns[j] += share * of_inputs[j];
  for (Index k = 0; k < std::ssize(table.differences); ++k) {
    const Difference& difference = table.differences[k];
    for (Index j : {difference.column, difference.other}) {
      of_columns[j] += share * of_inputs[table.x.n_columns + k] / 2;
    }
  }
}

// A warp's inputs beyond X's columns become the subtractions that they stand for.
void spell_out_differences(const WidenedTable& table, WarpArrays& warp) {
  const Index n_columns = table.x.n_columns;
  if (std::ranges::all_of(warp.columns, [&](Index j) { return j < n_columns; })) return;
  for (Index& j : warp.columns) {
    const Difference input = j < n_columns ? Difference{j, j, 0} : table.differences[j - n_columns];
    j = input.column;
    warp.others.push_back(input.other);
    warp.factors.push_back(input.factor);
  }
}

void set_errors(const Data& data, ConstView residuals, JointFit& result) {
  result.residuals = in_users_terms(data.table, data.splits[0].targets, residuals);
  std::vector<double>& weights = result.residual_weights;
  for (const Split& split : data.splits) {
    for (const Row& row : std::span(split.rows).subspan(split.n_guides))
      weights.push_back(row.weight);
  }
  const std::vector<double> shares = normalised(weights);
  for (Index k = 0; k < residuals.rows; ++k) {
    double mean = 0;
    for (Index i = 0; i < residuals.cols; ++i)
      mean += shares[i] * residuals(k, i) * residuals(k, i);
    result.noise.push_back(std::sqrt(mean));
  }
}

JointFit assemble(const Data& data, std::span<const Member> members, const Blend& blended) {
  const WidenedTable& table = data.table;
  const StandardTargets& targets = data.splits[0].targets;
  JointFit result;
  result.importance.resize(table.x.n_columns);
  Matrix intercept = column_of(blended.intercept);
  std::vector<std::vector<Term>> finished(members.size());
  data.team.parallel_for(std::ssize(members), [&](Index m) {
    if (blended.factors[m] > 0) finished[m] = members[m].finish();
  });
  for (Index m = 0; m < std::ssize(members); ++m) {
    const Member& member = members[m];
    std::vector<Term>& terms = finished[m];
    if (terms.empty()) continue;
    const double factor = blended.factors[m] / double(terms.size());
    for (Term& term : terms) {
      add_scaled(factor, std::exchange(term.intercept, {}), intercept);
      scale(term.weights, factor);
      term.weights = in_users_terms(table, targets, term.weights);
      spell_out_differences(table, term.warp);
      result.terms.push_back(std::move(term));
    }
    add_importance(table, blended.shares[m], normalised(member.importance), result.importance);
  }
  set_intercept(table, targets, intercept, result);
  if (!table.classifies()) set_errors(data, blended.residuals, result);
  return result;
}

JointFit constant_model(const Table& table, std::span<const Row> rows) {
  const StandardTargets targets = standard_targets(table, rows);
  JointFit result;
  result.importance.resize(table.x.n_columns);
  set_intercept(table, targets, column_of(constant_outputs(targets, table.classifies())), result);
  result.residuals = Matrix(table.targets.n_outputs, 0);
  result.noise.assign(table.targets.n_outputs, 1);
  return result;
}

std::string_view why_constant(const WidenedTable& table, std::span<const Row> rows,
                              bool has_splits) {
  const FloatMatrix targets = standard_targets(table, rows).values;
  const float* end = targets.data + targets.rows * targets.cols;
  if (std::equal(targets.data + targets.rows, end, targets.data)) return "y never varies";
  if (std::ranges::none_of(column_ranges(table, rows), &Range::varies)) return "X never varies";
  if (!has_splits) {
    return "all the rows belong together, as copies or in a group, so none can be held out";
  }
  return "on held-out rows, nothing in X predicted y better than chance would; more rows or other "
         "columns may help";
}

// Fits the members to rows that are already split.
JointFit fit_splits(Team& team, const WidenedTable& table, std::span<const Row> rows,
                    std::span<const Split> splits, const Options& options, const Shape& shape,
                    Random random) {
  const Columns unguided = learn_columns(team, table, rows, {}, random.stream(kKnots));
  std::vector<Columns> columns(splits.size());
  std::vector<FloatMatrix> points(splits.size());
  team.parallel_for(std::ssize(splits), [&](Index s) {
    const Split& split = splits[s];
    const std::span guides = std::span(split.rows).first(split.n_guides);
    columns[s] = unguided.count() < kMostColumns
                     ? unguided.copy()
                     : learn_columns(team, table, rows, guides, random.stream(kKnots));
    points[s] = warped_rows(team, table, split.rows, columns[s].warp(columns[s].squashed), coarse);
  });
  const Data data{team, table, splits, columns, points, options.effort};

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
  options.reserve(box_terms_footprint(shape, double(boxes.walls[0].size())).total());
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
  const Blend blended = add_radials(data, std::move(radials), members, [&](Index n_centres) {
    options.reserve(Radials::footprint(shape, double(n_centres)).total());
  });
  return assemble(data, members, blended);
}

}  // namespace

JointFit fit_jointly(Team& team, const Table& table, const Options& options,
                     Index n_model_outputs) {
  const DistinctRows distinct = distinct_rows(team, table, Random(options.seed).stream(kRows));
  const std::vector<Row>& rows = distinct.rows;
  // A model's file holds the seed. Were that all, its reader could draw the blur of each centre and
  // each bend again, and take it off.
  const Random random(simd::mix(distinct.fingerprint, Index(options.seed)));
  const std::vector<Split> splits =
      make_splits(team, table, rows, options.effort, random.stream(kSplits));
  JointFit result;
  if (splits.empty()) {
    result = constant_model(table, rows);
  } else {
    const WidenedTable widened{table, close_differences(team, table, rows)};
    const SplitSizes sizes{splits[0].n_rows(), splits[0].n_guides, std::ssize(splits)};
    Shape shape = shape_of(table, sizes, widened.n_inputs(), options.effort, team.threads());
    shape.n_model_outputs = double(n_model_outputs);
    result = fit_splits(team, widened, rows, splits, options, shape, random);
  }
  if (result.terms.empty()) result.why_constant = why_constant({table}, rows, !splits.empty());
  return result;
}

Shape expected_shape(const Table& table, double effort, int n_threads) {
  return shape_of(table, expected_splits(table, effort), table.x.n_columns, effort, n_threads);
}

Footprint joint_footprint(const Shape& shape) {
  const bool is_wide = shape.n_columns == kMostColumns;
  const int n_radials = shape.n_guides < kFewRows ? 3 : 2;
  Footprint ridges = in_turn(linear_footprint(shape), hinges_footprint(shape));
  if (is_wide) ridges = in_turn(ridges, wide_linear_footprint(shape));
  const Footprint radial = in_turn(Radials::spaces_footprint(shape),
                                   Radials::footprint(shape, double(first_centres(shape.effort))));
  Footprint radials;
  for (int r = 0; r < n_radials; ++r) radials = side_by_side(shape, radials, radial);

  Footprint all = in_turn(splits_footprint(shape), columns_footprint(shape));
  all = in_turn(all, side_by_side(shape, boxes_footprint(shape), ridges));
  all = in_turn(all, radials);
  // The other members are the linear one, the hinges and the boxes.
  return in_turn(all, blend_footprint(shape, n_radials + 3 + is_wide));
}

}  // namespace fastelm::guided
