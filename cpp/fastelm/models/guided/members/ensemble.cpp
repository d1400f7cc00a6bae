#include "fastelm/models/guided/members/ensemble.hpp"

#include "fastelm/models/guided/inputs/means.hpp"
#include "fastelm/models/guided/members/box_rounds.hpp"
#include "fastelm/models/guided/members/hinges.hpp"
#include "fastelm/models/guided/members/linear.hpp"
#include "fastelm/models/guided/members/radials.hpp"
#include "fastelm/models/guided/tuning/inputs.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::radials;
using tuning::centres::kLeastRecordsToMix;
using tuning::columns::kMostColumns;
using tuning::hinges::kLeastPromise;
using tuning::hinges::kPromiseToWiden;

Index first_centres(double effort) {
  return std::min(
      Index(kUsualFirstCentres * std::sqrt(tuning::effort_per_split(effort))) + kSpareCentres,
      kMostFirstCentres);
}

template <class Make>
Radials radials_in(const Data& data, Random random, const Make& make_space) {
  std::vector<Space> spaces(data.n_splits());
  data.team.parallel_for(data.n_splits(), [&](Index s) { spaces[s] = make_space(s); });
  return Radials(data, std::move(spaces), random);
}

// In units of the usual first doubling on one split. The products grow with the square of the
// centres, and their factor with the cube. More outputs make the other members dearer, but not
// these.
double cost_of_doubling(const Data& data, Index n_centres) {
  const double growth = double(n_centres) / kUsualFirstCentres;
  const double with_factor = 1 + double(n_centres) / double(data.splits[0].n_guides);
  return growth * growth * with_factor * double(data.n_splits()) /
         (data.effort * std::sqrt(double(data.n_outputs())));
}

// Radial members start small, since their cost grows with the square of their centres. They then
// double their centres for as long as the gain that this promises is worth its cost. The promise is
// the member's share in the blend times what it gained from its last doubling. With few centres for
// each class the share is yet to come, and that gain is added to it.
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
      const double gain = std::max(radials[r].last_gain(), 0.0);
      const bool is_sparse = sizes[r] < kCentresToJudge * data.n_outputs();
      const double promise = (blended.shares[first + r] + is_sparse * gain) * gain;
      const double least = kLeastGainOfDoubling * cost_of_doubling(data, sizes[r]);
      worth.push_back(has_room ? promise / least : 0);
    }
    const Index r = std::ranges::max_element(worth) - worth.begin();
    if (worth[r] < 1) return blended;
    sizes[r] *= 2;
    members[first + r] = {};  // frees its summaries before the larger ones are made
    reserve(sizes[r]);
    members[first + r] = radials[r].fit(sizes[r]);
  }
}

}  // namespace

Ensemble fit_ensemble(const Data& data, const Shape& shape,
                      const std::function<void(double bytes)>& reserve, Random random) {
  // The rounds of boxes are too short to share well, so they run beside the other members.
  std::vector<Member> members;
  Hinges hinges(data, random.stream(kHinges));
  Boxes boxes;
  data.team.parallel_for(2, [&](Index task) {
    if (task == 0) {
      boxes = fit_boxes(data, random.stream(kBoxes));
      return;
    }
    members.push_back(fit_linear(data));
    if (auto additive = additive_member(data)) members.push_back(std::move(*additive));
    if (data.n_columns() >= kMostColumns) members.push_back(fit_wide_linear(data));
    members.push_back(hinges.scout());
  });
  reserve(box_terms_footprint(shape, double(boxes.walls[0].size())).total());
  const Index of_hinges = std::ssize(members) - 1;
  members.push_back(std::move(boxes.member));
  Blend first = blend(data, members);
  const double promise = first.shares[of_hinges] + std::max(hinges.last_gain(), 0.0);
  // Where nothing beats a constant, more members would only give chance more tries.
  if (promise < kLeastPromise && std::ranges::max(first.shares) == 0)
    return {std::move(members), std::move(first)};
  if (promise >= kLeastPromise) {
    members[of_hinges] = {};
    const bool widens = promise >= kPromiseToWiden;
    reserve(Hinges::complete_footprint(shape, widens).total());
    members[of_hinges] = hinges.complete(widens);
  }

  const auto is_tiny = [](const Split& split) { return split.n_records < kLeastRecordsToMix; };
  if (std::ranges::any_of(data.splits, is_tiny)) {
    Blend blended = blend(data, members);
    return {std::move(members), std::move(blended)};
  }

  std::vector<Radials> radials;
  const auto for_centres = [&] { return random.stream(kCentres).stream(std::ssize(radials)); };
  const auto add_metric_space = [&](double isotropy) {
    radials.push_back(radials_in(data, for_centres(), [&](Index s) {
      return metric_space(data, s, hinges.metric(s), isotropy, random.stream(kSketches).stream(s));
    }));
  };
  radials.push_back(radials_in(data, for_centres(), [&](Index s) {
    return wall_space(data, s, hinges.metric(s), boxes.walls[s]);
  }));
  add_metric_space(kIsotropy);
  if (data.splits[0].n_guides < kFewRows) add_metric_space(1);
  Blend blended = add_radials(data, std::move(radials), members, [&](Index n_centres) {
    reserve(Radials::footprint(shape, double(n_centres)).total());
  });
  return {std::move(members), std::move(blended)};
}

Footprint ensemble_footprint(const Shape& shape) {
  const bool is_wide = shape.n_columns >= kMostColumns;
  const int n_radials = shape.n_guides < kFewRows ? 3 : 2;
  Footprint ridges = in_turn(linear_footprint(shape), Hinges::scout_footprint(shape));
  if (is_wide) ridges = in_turn(ridges, wide_linear_footprint(shape));
  const Footprint radial = in_turn(Radials::spaces_footprint(shape),
                                   Radials::footprint(shape, double(first_centres(shape.effort))));
  Footprint radials;
  for (int r = 0; r < n_radials; ++r) radials = side_by_side(shape, radials, radial);

  const Footprint all = in_turn(side_by_side(shape, boxes_footprint(shape), ridges), radials);
  // The other members are the linear and the additive one, the hinges and the boxes.
  return in_turn(all, blend_footprint(shape, n_radials + 4 + is_wide));
}

}  // namespace fastelm::guided
