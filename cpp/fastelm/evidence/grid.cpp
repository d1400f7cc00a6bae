#include "fastelm/evidence/grid.hpp"

#include <bit>

#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

// Rows of one cell are sampled together, so cells must be small. At this size, rounding to float32
// moves about one value in a few hundred to the next cell.
constexpr double kStepsPerUnit = 0x1p16;
// Round numbers would otherwise lie just on the edge between two cells.
constexpr double kOffTheEdge = 0.0129;
// Doubles of this size are whole numbers, so adding it rounds, and the bits then count the steps.
constexpr double kRounder = 0x1.8p52;

}  // namespace

std::uint64_t Grid::Axis::term(double value) const {
  const double steps = (value - origin) / unit * kStepsPerUnit + kOffTheEdge;
  return factor * std::bit_cast<std::uint64_t>(steps + kRounder);
}

Grid::Grid(const Scaling& scaling, ConstView target_ends) {
  auto factor = [count = Index(0)]() mutable { return simd::mix(0, count++) | 1; };
  for (std::size_t j = 0; j < scaling.offset.size(); ++j) {
    features_.push_back({scaling.offset[j], scaling.spread[j], factor()});
    of_zeros_ += zero_terms_.emplace_back(features_.back().term(0));
  }
  for (Index m = 0; m < target_ends.cols; ++m) {
    const double low = target_ends(0, m), half_range = target_ends(1, m) / 2 - low / 2;
    targets_.push_back({low + half_range, half_range > 0 ? half_range : 1, factor()});
  }
}

std::uint64_t Grid::cell(const UserMatrix& x, Index row, const double* targets) const {
  std::uint64_t sum = of_zeros_;
  x.for_entries(row,
                [&](Index j, double value) { sum += features_[j].term(value) - zero_terms_[j]; });
  for (std::size_t m = 0; m < targets_.size(); ++m) sum += targets_[m].term(targets[m]);
  return simd::mix(sum, 0);
}

}  // namespace fastelm
