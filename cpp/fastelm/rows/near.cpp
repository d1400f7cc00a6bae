#include "fastelm/rows/near.hpp"

#include <array>

#include "fastelm/rows/partition.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

using Points = BasicView<const float>;

// The radii that are tried, from the largest down to about a 20,000th of the points' spread.
constexpr double kLargestRadius = 0.05, kRadiusStep = 4;
constexpr int kRadii = 6;
// A close pair that one grid's edge happens to part is found in another.
constexpr int kGrids = 4;
// Copies lie within this many radii of their leader. A longer chain is a finely sampled curve.
constexpr double kGroupRadii = 3;
// At a gap, the next radius links a share of the groups that is this many times smaller.
constexpr double kGapContrast = 3;

bool are_within(Points points, Index a, Index b, double distance) {
  double squares = 0;
  for (Index k = 0; k < kPointDimensions; ++k) {
    const double step = points(k, a) - points(k, b);
    squares += step * step;
  }
  return squares <= distance * distance;
}

// The first point of each one's component, where points within `radius` are linked. Each point is
// compared with the previous one in its cell, in a few randomly shifted grids. A pair well within
// the radius is all but sure to be found, and one at the radius may be missed.
std::vector<Index> linked(Team& team, Points points, double radius) {
  const Index n = points.cols;
  const double cells_per_unit = 1 / (kRadiusStep * radius);
  Partition components(n);
  std::vector<std::uint64_t> cells(n);
  for (int grid = 0; grid < kGrids; ++grid) {
    std::array<double, kPointDimensions> shifts;
    std::array<std::uint64_t, kPointDimensions> factors;
    for (Index k = 0; k < kPointDimensions; ++k) {
      factors[k] = simd::mix(grid, k);
      // The large term makes every coordinate positive, so that truncation rounds down.
      shifts[k] = 0x1p40 + double(simd::mix(factors[k], 0) >> 11) * 0x1p-53;
    }
    team.for_blocks(n, 4096, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        std::uint64_t sum = 0;
        for (Index k = 0; k < kPointDimensions; ++k) {
          sum += factors[k] * std::uint64_t(Index(points(k, i) * cells_per_unit + shifts[k]));
        }
        cells[i] = simd::mix(sum, 0);
      }
    });
    const std::vector<Index> firsts = first_equal(cells);
    std::vector<Index> latest = firsts;
    for (Index i = 0; i < n; ++i) {
      const Index previous = std::exchange(latest[firsts[i]], i);
      if (previous != i && are_within(points, previous, i, radius)) components.link(previous, i);
    }
  }
  const Indices leaders = components.leaders();
  return {leaders.begin(), leaders.end()};
}

// Breaks up the components that are chains or clusters.
void keep_compact_groups(Points points, double radius, std::vector<Index>& leaders) {
  const Index n = points.cols;
  const std::vector<double> sizes = group_totals(leaders, std::vector<double>(n, 1));
  std::vector<char> refused(n);
  for (Index i = 0; i < n; ++i) {
    refused[leaders[i]] |= sizes[i] > kLargestGroup * double(n) ||
                           !are_within(points, i, leaders[i], kGroupRadii * radius);
  }
  for (Index i = 0; i < n; ++i) leaders[i] = refused[leaders[i]] ? i : leaders[i];
}

}  // namespace

std::vector<Index> near_leaders(Team& team, Points points, double least) {
  const double n = double(points.cols);
  double radius = kLargestRadius, n_wider_groups = 0;
  for (int step = 0; step < kRadii; ++step, radius /= kRadiusStep) {
    std::vector<Index> leaders = linked(team, points, radius);
    const double n_groups = double(count_groups(leaders));
    if (n - n_groups < least) break;
    keep_compact_groups(points, radius, leaders);
    const double n_copies = n - double(count_groups(leaders));
    if (n_copies >= least) {
      if (step == 0) {
        n_wider_groups = double(count_groups(linked(team, points, kRadiusStep * radius)));
      }
      // Copies are followed by a gap: this radius links many points, and the wider one few more.
      const double linked_here = n_copies / n, linked_by_wider = 1 - n_wider_groups / n_groups;
      if (linked_here > kGapContrast * linked_by_wider) return leaders;
    }
    n_wider_groups = n_groups;
  }
  std::vector<Index> alone(points.cols);
  std::iota(alone.begin(), alone.end(), 0);
  return alone;
}

}  // namespace fastelm
