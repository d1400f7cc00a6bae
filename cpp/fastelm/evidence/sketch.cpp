#include "fastelm/evidence/sketch.hpp"

#include <cmath>

#include "fastelm/linalg/dense.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm {
namespace {

// Each row is added this many times. With fewer, two outliers would too often fall together.
constexpr Index kCopies = 4;
// The rows that are made at once, and the neurons that one thread takes of them.
constexpr Index kLoadedRows = 4 * kBlockRows, kNeuronsPerTask = 256;

}  // namespace

Index sketch_size(Index least_rows) { return kCopies * ceil_div(least_rows, kCopies); }

Summary sketch_from(Team& team, const RowSource& source, Indices rows, Indices places,
                    ConstView origin, Index size) {
  const Index n_neurons = source.n_neurons(), n_rows = std::ssize(rows);
  Summary sketch{Form::kSketch, 0, Matrix::zeros(source.length(), 1), zeros(team, n_neurons, size)};
  for (Index row : rows) sketch.weight += source.weight(row);
  // Each copy of a row goes to its own part of the sketch, so no two of them can cancel.
  const Index part = size / kCopies;
  Matrix columns(source.length(), std::min(kLoadedRows, n_rows));
  for (Index first = 0; first < n_rows; first += kLoadedRows) {
    const Indices some = rows.subspan(first, std::min(kLoadedRows, n_rows - first));
    team.for_blocks(std::ssize(some), kBlockRows, [&](Index start, Index count) {
      source.load(some.subspan(start, count), columns.columns(start, count));
    });
    team.for_blocks(n_neurons, kNeuronsPerTask, [&](Index j, Index count) {
      for (Index i = 0; i < std::ssize(some); ++i) {
        const View h = columns.block(j, i, count, 1);
        add_scaled(-1, origin.row_range(j, count), h);
        const double gain = std::sqrt(source.weight(some[i]) / kCopies);
        for (Index copy = 0; copy < kCopies; ++copy) {
          const std::uint64_t lot = simd::mix(copy, places[first + i] * kCopies + copy);
          add_scaled(lot & 1 ? gain : -gain, h,
                     sketch.moments.block(j, copy * part + Index((lot >> 1) % part), count, 1));
        }
      }
    });
  }
  return sketch;
}

}  // namespace fastelm
