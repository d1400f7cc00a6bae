#include "fastelm/guided/copies.hpp"

#include <bit>
#include <numeric>

namespace fastelm::guided {
namespace {

constexpr Index kGrids = 4, kAxes = 8;
constexpr double kCellInRadii = 5;
constexpr Index kMostComparisons = 32;  // for each point and grid

double near_radius(ConstFloats points) {
  const Index n = std::min<Index>(points.cols, 4096);
  double variance = 0;
  for (Index j = 0; j < points.rows; ++j) {
    double mean = 0, square = 0;
    for (Index i = 0; i < n; ++i) {
      mean += points(j, i) / double(n);
      square += double(points(j, i)) * points(j, i) / double(n);
    }
    variance += std::max(square - mean * mean, 0.0);
  }
  const double spacing = std::pow(double(points.cols), -1 / double(points.rows));
  return std::max(std::clamp(0.3 * spacing, 0.005, 0.05) * std::sqrt(variance), 1e-6);
}

// A hash of each point's cell in a grid whose axes and origin are random.
std::vector<std::uint64_t> cells(Team& team, ConstFloats points, double edge, Random& random) {
  FloatMatrix axes(kAxes, points.rows);
  std::generate_n(axes.column(0), kAxes * points.rows,
                  [&] { return random.normal() / float(edge); });
  float origin[kAxes];
  for (float& offset : origin) offset = float(random.uniform());
  std::vector<std::uint64_t> hashes(points.cols);
  team.for_blocks(points.cols, 2048, [&](Index first, Index count) {
    FloatMatrix places(kAxes, count);
    blas::gemm(1, axes, Op::N, points.columns(first, count), Op::N, 0, places);
    for (Index i = 0; i < count; ++i) {
      std::uint64_t& hash = hashes[first + i];
      for (Index a = 0; a < kAxes; ++a) {
        hash = simd::mix(hash, Index(std::floor(places(a, i) + origin[a])));
      }
    }
  });
  return hashes;
}

}  // namespace

std::vector<Index> first_near_copies(Team& team, ConstFloats points, Random random) {
  const Index n = points.cols;
  const double radius = near_radius(points);
  const auto are_near = [&](Index a, Index b) {
    double squares = 0;
    for (Index j = 0; j < points.rows && squares <= radius * radius; ++j) {
      squares += (points(j, a) - points(j, b)) * (points(j, a) - points(j, b));
    }
    return squares <= radius * radius;
  };

  // Each grid is a hash table of the points that are nobody's copy, chained through `earlier`.
  const std::size_t n_slots = std::bit_ceil(std::size_t(2 * n));
  struct Grid {
    std::vector<std::uint64_t> cells;
    std::vector<Index> latest, earlier;
  };
  std::vector<Grid> grids;
  for (Index g = 0; g < kGrids; ++g) {
    grids.push_back({cells(team, points, kCellInRadii * radius, random),
                     std::vector<Index>(n_slots, -1), std::vector<Index>(n)});
  }
  const auto original_of = [&](Index i) {
    for (const Grid& grid : grids) {
      Index other = grid.latest[grid.cells[i] % n_slots];
      for (Index k = 0; other >= 0 && k < kMostComparisons; ++k, other = grid.earlier[other]) {
        if (grid.cells[other] == grid.cells[i] && are_near(i, other)) return other;
      }
    }
    return i;
  };
  std::vector<Index> originals(n);
  for (Index i = 0; i < n; ++i) {
    if (i % 4096 == 0) team.checkpoint();
    originals[i] = original_of(i);
    if (originals[i] != i) continue;
    for (Grid& grid : grids)
      grid.earlier[i] = std::exchange(grid.latest[grid.cells[i] % n_slots], i);
  }
  return originals;
}

}  // namespace fastelm::guided
