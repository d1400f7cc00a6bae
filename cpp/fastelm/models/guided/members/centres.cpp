#include "fastelm/models/guided/members/centres.hpp"

#include <array>

#include "fastelm/models/guided/tuning/members.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::centres;

float square(float x) { return x * x; }

// A level that at least kFewNearest of the values reach, if there are so many.
float reached_by_a_few(std::span<const float> values) {
  std::array<float, kFewNearest> most{};
  for (std::size_t first = 0; first + kFewNearest <= values.size(); first += kFewNearest) {
    for (std::size_t k = 0; k < kFewNearest; ++k) most[k] = std::max(most[k], values[first + k]);
  }
  return std::ranges::min(most);
}

class Mixer {
 public:
  Mixer(const Data& data, Index s) : points_(data.points[s]), columns_(data.columns[s]) {
    // Two rows differ in a column by twice its variance, in the mean square.
    for (Index j = 0; j < points_.rows; ++j) {
      least_distance_ += kNearCopies * 2 * mean_square(points_, j);
    }
  }

  // The rows to mix for a centre near `row`, given how close each candidate is to it. One more is
  // gathered than is needed, so that an outlier can be left out: it would show through any mixture.
  std::vector<Index> neighbourhood(Index row, std::span<const float> closeness,
                                   Random& random) const {
    std::vector<Index> rows{row};
    const auto take_nearest = [&](float least, float below) {
      std::vector<std::pair<float, Index>> heap;
      for (Index i = 0; i < std::ssize(closeness); ++i) {
        if (closeness[i] >= least && closeness[i] < below) heap.emplace_back(closeness[i], i);
      }
      std::ranges::make_heap(heap);
      for (; !heap.empty() && rows.size() <= kMixed; heap.pop_back()) {
        std::ranges::pop_heap(heap);
        const Index next = heap.back().second;
        const auto is_copy = [&](Index other) { return are_near_copies(next, other); };
        if (std::ranges::none_of(rows, is_copy)) rows.push_back(next);
      }
    };
    // The nearest few nearly always do, which saves putting the others in order.
    const float near = reached_by_a_few(closeness);
    take_nearest(near, std::numeric_limits<float>::infinity());
    if (rows.size() <= kMixed) take_nearest(0, near);
    while (rows.size() <= kMixed) {  // with one column, say, all rows are near copies
      const Index any = random.below(std::ssize(closeness));
      if (std::ranges::count(rows, any) == 0) rows.push_back(any);
    }
    rows.erase(rows.begin() + outermost(rows));
    return rows;
  }

  void mix(Indices rows, Random& random, float* centre) const {
    const auto resembles = [&](Index row) { return may_round_to(centre, row, rows); };
    for (int k = 0; k < kMostDraws; ++k) {
      draw(rows, random, centre);
      if (std::ranges::none_of(rows, resembles)) return;
    }
  }

 private:
  void draw(Indices rows, Random& random, float* centre) const {
    std::array<float, kMixed> shares;
    float total = 0;
    for (float& share : shares) total += share = kLeastShare + float(random.uniform());
    for (std::size_t k = 1; k < columns_.starts.size(); ++k) {
      const Index donor = rows[random.below(kMixed)];
      for (Index j = columns_.starts[k - 1]; j < columns_.starts[k]; ++j) {
        centre[j] = columns_.is_indicator(j) ? points_(j, donor)
                                             : kBlur * spread(rows, j) * random.normal();
        for (std::size_t r = 0; r < kMixed && !columns_.is_indicator(j); ++r) {
          centre[j] += shares[r] / total * points_(j, rows[r]);
        }
      }
    }
  }

  bool are_near_copies(Index a, Index b) const {
    double total = 0, widest = 0;
    for (std::size_t k = 1; k < columns_.starts.size(); ++k) {
      double squares = 0;
      for (Index j = columns_.starts[k - 1]; j < columns_.starts[k]; ++j) {
        squares += square(points_(j, a) - points_(j, b));
      }
      total += squares;
      widest = std::max(widest, squares);
    }
    return total - widest <= least_distance_;
  }

  float mean(Indices rows, Index j) const {
    float sum = 0;
    for (Index row : rows) sum += points_(j, row);
    return sum / float(rows.size());
  }

  float spread(Indices rows, Index j) const {
    const float middle = mean(rows, j);
    float squares = 0;
    for (Index row : rows) squares += square(points_(j, row) - middle);
    return std::sqrt(squares / float(rows.size()));
  }

  // The position of the row that is farthest from their mean.
  Index outermost(Indices rows) const {
    std::vector<float> squares(rows.size());
    for (Index j = 0; j < points_.rows; ++j) {
      const float middle = mean(rows, j);
      for (std::size_t r = 0; r < rows.size(); ++r) {
        squares[r] += square(points_(j, rows[r]) - middle);
      }
    }
    return std::ranges::max_element(squares) - squares.begin();
  }

  // Whether rounding each cell of the centre to its column's values might give the row. It cannot
  // if some cell is clearly nearer to the value of another of the `rows`.
  bool may_round_to(const float* centre, Index row, Indices rows) const {
    for (Index j = 0; j < points_.rows; ++j) {
      const auto gap = [&](Index to) { return std::abs(centre[j] - points_(j, to)); };
      if (std::ranges::any_of(
              rows, [&](Index other) { return kClearlyFarther * gap(other) < gap(row); })) {
        return false;
      }
    }
    return true;
  }

  ConstFloats points_;
  const Columns& columns_;
  double least_distance_ = 0;
};

}  // namespace

FloatMatrix mixed_centres(const Data& data, Index s, ConstFloats placed, Norm norm, Index count,
                          Random random) {
  const Mixer mixer(data, s);
  const Index n_candidates = std::min(data.splits[s].n_guides, std::max(count, kLeastCandidates));
  const FloatMatrix candidates = transposed(data.team, placed.columns(0, n_candidates));
  FloatMatrix centres(data.n_columns(), count);
  data.team.for_blocks(count, kCentresPerTask, [&](Index first, Index some) {
    FloatMatrix closeness(n_candidates, some);
    radial_block<float>(candidates, norm, placed.columns(first, some), closeness);
    for (Index c = first; c < first + some; ++c) {
      Random own = random.stream(c);
      const std::span<const float> to_row(closeness.column(c - first), n_candidates);
      mixer.mix(mixer.neighbourhood(c, to_row, own), own, centres.column(c));
    }
  });
  return centres;
}

}  // namespace fastelm::guided
