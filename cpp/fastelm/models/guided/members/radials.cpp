#include "fastelm/models/guided/members/radials.hpp"

#include <numeric>

#include "fastelm/models/guided/members/centres.hpp"
#include "fastelm/models/guided/members/hinge_layers.hpp"
#include "fastelm/models/guided/members/ridges.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::radials;

// Where points of the squashed warp lie in the space.
FloatMatrix placed(Team& team, const Space& space, const Columns& columns, ConstFloats squashed) {
  if (!space.projection.empty())
    return product(team, in_float32(space.projection), Op::N, squashed);
  FloatMatrix points(std::ssize(space.kept), squashed.cols);
  team.for_blocks(points.cols, tuning::kLightRowsPerTask, [&](Index first, Index count) {
    for (Index position = 0; position < points.rows; ++position) {
      const Index j = space.kept[position];
      const Warp onward{{}, columns.squashed.columns(j, 1), space.warp.levels.columns(position, 1)};
      for (Index i = first; i < first + count; ++i)
        points(position, i) = float(onward.at(0, squashed(j, i)));
    }
  });
  return points;
}

// Scales the points so that the kernel has its width, and returns the factor.
double set_width(Space& space) {
  const Floats points = space.points;
  std::vector<double> distances;
  const Index n = std::min(points.cols, kRowsForWidth);
  for (Index a = 0; a < n; ++a) {
    for (Index b = 0; b < a; ++b) {
      double sum = 0;
      for (Index j = 0; j < points.rows; ++j) {
        const double gap = points(j, a) - points(j, b);
        sum += space.norm == Norm::kManhattan ? std::abs(gap) : gap * gap;
      }
      if (sum > 0) distances.push_back(space.norm == Norm::kManhattan ? sum : std::sqrt(sum));
    }
  }
  if (distances.empty()) return 1;
  std::ranges::sort(distances);
  const double factor = 1 / (kWidthInMedianDistances *
                             std::max(distances[distances.size() / 2], kLeastMedianDistance));
  for (Index i = 0; i < points.rows * points.cols; ++i) points.data[i] *= float(factor);
  return factor;
}

}  // namespace

Space metric_space(const Data& data, Index s, ConstView metric, double isotropy, Random random) {
  const Columns& columns = data.columns[s];
  const Index d = metric.rows;
  Matrix mixed = copy_of(metric);
  scale(mixed, 1 - isotropy);
  add_to_diagonal(mixed, isotropy / double(d));
  Space space{warp_arrays(columns, columns.squashed),
              {},
              metric_factor(data.team, mixed),
              Norm::kEuclidean,
              {}};
  if (d > kMostDimensions) {
    Matrix sketch(kMostDimensions, d);
    std::generate_n(sketch.column(0), kMostDimensions * d, [&] { return random.normal(); });
    space.projection = product(data.team, sketch, Op::N, space.projection);
  }
  space.points = placed(data.team, space, columns, data.points[s]);
  scale(space.projection, set_width(space));
  return space;
}

Space wall_space(const Data& data, Index s, ConstView metric, std::span<const Wall> walls) {
  const Columns& columns = data.columns[s];
  const Index d = columns.count(), n_knots = columns.knots.rows;
  // The sum of a column's ramps, each rising by the root of its gain.
  Matrix ramps = Matrix::zeros(n_knots, d);
  std::vector<double> rises(d), slopes;
  for (const Wall& wall : walls) {
    const double rise = std::sqrt(wall.gain), *level = columns.squashed.column(wall.input);
    rises[wall.input] += rise;
    for (Index k = 0; k < n_knots; ++k) {
      const double ramp = std::clamp((level[k] - wall.ramp.threshold) * wall.ramp.slope, 0.0, 1.0);
      ramps(k, wall.input) += wall.ramp.slope > 0 ? rise * ramp : -rise * ramp;
    }
  }
  for (Index j = 0; j < d; ++j) {
    slopes.push_back(std::sqrt(metric(j, j)));
  }
  const std::vector<double> by_walls = normalised(rises), by_slopes = normalised(slopes);
  std::vector<double> stretch;
  for (Index j = 0; j < d; ++j)
    stretch.push_back(std::lerp(by_slopes[j], by_walls[j], kStretchByWalls));

  std::vector<Index> kept(d);
  std::iota(kept.begin(), kept.end(), 0);
  std::ranges::stable_sort(kept, std::greater(), [&](Index j) { return stretch[j]; });
  kept.resize(std::min(d, kMostDimensions));
  const Index count = std::ssize(kept);
  Space space{{{}, Matrix(n_knots, count), Matrix(n_knots, count)}, kept, {}, Norm::kManhattan, {}};
  WarpArrays& warp = space.warp;
  for (Index position = 0; position < count; ++position) {
    const Index j = kept[position];
    const double* level = columns.squashed.column(j);
    warp.columns.push_back(columns.sources[j]);
    copy(columns.knots.columns(j, 1), warp.knots.columns(position, 1));
    for (Index k = 0; k < n_knots; ++k) {
      const double stepped = (ramps(k, j) - ramps(0, j)) / (rises[j] + tuning::kTiny);
      const double even = (level[k] - level[0]) / (level[n_knots - 1] - level[0] + tuning::kTiny);
      warp.levels(k, position) = stretch[j] * std::lerp(even, stepped, kShapeByWalls);
    }
  }
  space.points = placed(data.team, space, columns, data.points[s]);
  scale(warp.levels, set_width(space));
  return space;
}

Radials::Radials(const Data& data, std::vector<Space> spaces, Random random)
    : data_(data),
      spaces_(std::make_shared<const std::vector<Space>>(std::move(spaces))),
      random_(random) {}

Member Radials::fit(Index n_centres) {
  const auto all_centres = std::make_shared<std::vector<FloatMatrix>>(spaces_->size());
  std::vector<Design> designs(spaces_->size());
  data_.team.parallel_for(data_.n_splits(), [&](Index s) {
    const Space& space = (*spaces_)[s];
    const Index count = std::min(n_centres, data_.splits[s].n_guides);
    const FloatMatrix mixed =
        mixed_centres(data_, s, space.points, space.norm, count, random_.stream(s));
    const FloatMatrix as_points = placed(data_.team, space, data_.columns[s], mixed);
    const FloatMatrix& centres = (*all_centres)[s] = transposed(data_.team, as_points);
    const auto fill_rows = [&space, &centres](Index first, Floats h) {
      radial_block<float>(centres, space.norm, space.points.columns(first, h.cols), h);
    };
    Design& design = designs[s] = {count, fill_rows, Matrix(count, count)};
    data_.team.for_blocks(count, kBlockRows, [&](Index first, Index some) {
      FloatMatrix h(count, some);
      radial_block<float>(centres, space.norm, as_points.columns(first, some), h);
      std::copy_n(h.data, count * some, design.penalty.column(first));
    });
    add_to_diagonal(design.penalty, kJitter);
  });
  const auto ridges =
      std::make_shared<const Ridges>(data_, std::move(designs), guide_limit(data_.effort), step_,
                                     n_centres <= kMostCentresToSearch);
  gain_ = error_ > 0 ? 1 - ridges->held_out_error() / error_ : 0;
  error_ = ridges->held_out_error();
  step_ = ridges->step();

  const auto describe = [spaces = spaces_, all_centres](Index s, Term& term) {
    const Space& space = (*spaces)[s];
    term.warp = {space.warp.columns, copy_of(space.warp.knots), copy_of(space.warp.levels)};
    term.neurons =
        RadialArrays{copy_of(space.projection), in_float64((*all_centres)[s]), space.norm};
  };
  return member_of(ridges, describe);
}

Footprint Radials::spaces_footprint(const Shape& shape) {
  const double d = shape.n_columns, n_dimensions = std::min(d, double(kMostDimensions));
  const double arrays = shape.term_bytes(d, 0) + sizeof(double) * n_dimensions * d;
  // The mixed metric, and two copies on the way to its factor.
  return {.kept = shape.n_splits * (arrays + sizeof(float) * n_dimensions * shape.n_rows),
          .passing = shape.splits_at_once() * 3 * sizeof(double) * d * d,
          .terms = shape.n_splits * arrays};
}

Footprint Radials::footprint(const Shape& shape, double n_centres) {
  const double count = std::min(n_centres, shape.n_guides);
  const double n_coordinates = count * std::min(shape.n_columns, double(kMostDimensions));
  Footprint footprint = Ridges::footprint(shape, count, true);
  footprint.kept += shape.n_splits * sizeof(float) * n_coordinates;
  footprint.terms = shape.n_splits * (sizeof(double) * n_coordinates + shape.term_bytes(0, count));
  return footprint;
}

}  // namespace fastelm::guided
