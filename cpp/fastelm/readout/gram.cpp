#include "fastelm/readout/gram.hpp"

#include <cmath>

#include "fastelm/linalg/dense.hpp"

namespace fastelm::readout {
namespace {

using simd::kStripRows;

// The rows are cut into chunks, which threads sum independently. Within a chunk, H is computed and
// multiplied one block of rows at a time.
constexpr Index kGramBlock = 4 * kBlockRows, kGramChunk = 6 * kGramBlock;
constexpr Index kTileStrips = 24;  // a tile's rows of one block fit the second-level cache

// The sum over one chunk. The kernels work on strips of a few neurons (simd/kernel.hpp), so the
// columns [h; t; 1] and `origin` are padded with zeros to a whole number of strips.
class ChunkSum {
 public:
  ChunkSum(Team& team, const Examples& examples, ConstView origin)
      : team_(team),
        examples_(examples),
        origin_(origin),
        // The spare column keeps strips from falling into the same sets of the cache.
        block_(origin.rows, kGramBlock + 1),
        sum_(origin.rows, origin.rows) {}

  ConstView of(Indices rows) {
    team_.for_blocks(sum_.cols, 128,
                     [&](Index j, Index n) { fill(sum_.block(0, j, j + n, n), 0); });
    for (Index first = 0; first < std::ssize(rows); first += kGramBlock) {
      const Index count = std::min(kGramBlock, std::ssize(rows) - first);
      team_.for_blocks(count, kBlockRows,
                       [&](Index start, Index n) { load(rows.subspan(first + start, n), start); });
      add_block(count);
    }
    return sum_;
  }

 private:
  simd::Strips strips(Index first, Index count) {
    return {block_.column(0) + first * kStripRows, block_.cols * kStripRows, count};
  }

  void load(Indices rows, Index place) {
    const Index count = std::ssize(rows), length = examples_.length();
    Matrix columns(origin_.rows, count);
    fill(columns.row_range(length, 1), 1);
    fill(columns.row_range(length + 1, columns.rows - length - 1), 0);
    examples_.trained(rows, columns.row_range(0, length));
    std::vector<double> roots;
    for (Index row : rows) roots.push_back(std::sqrt(examples_.weight(row)));
    if (kernels_.pack) {
      return kernels_.pack({columns.data, origin_.data, roots.data(), columns.rows},
                           strips(place, count));
    }
    for (Index k = 0; k < count; ++k) {
      const double root = roots[k], *from = columns.column(k), *origin = origin_.data;
      double* to = block_.column(place + k);
      for (Index i = 0; i < columns.rows; ++i) to[i] = root * (from[i] - origin[i]);
    }
  }

  void add_block(Index count) {
    if (!kernels_.add_tile) return rank_update(team_, 1, block_.columns(0, count), Op::N, 1, sum_);
    const Index n_strips = sum_.rows / kStripRows;
    const Index edge = n_strips <= 3 * kTileStrips / 2 ? n_strips : kTileStrips;
    std::vector<simd::GramTile> tiles;
    for (Index i = 0; i < n_strips; i += edge) {
      for (Index j = i; j < n_strips; j += edge) {
        tiles.push_back({sum_.column(0), sum_.stride, i, std::min(i + edge, n_strips), j,
                         std::min(j + edge, n_strips)});
      }
    }
    team_.parallel_for(std::ssize(tiles),
                       [&](Index k) { kernels_.add_tile(strips(0, count), tiles[k]); });
  }

  const simd::GramKernels& kernels_ = catalogue().gram;
  Team& team_;
  const Examples& examples_;
  ConstView origin_;
  Matrix block_, sum_;
};

}  // namespace

Matrix shifted_gram(Team& team, const Examples& examples, ConstView origin) {
  const Indices rows = examples.rows();
  const Index order = examples.length() + 1, padded = ceil_div(order, kStripRows) * kStripRows;
  Matrix padded_origin = Matrix::zeros(padded, 1);
  copy(origin, padded_origin.row_range(0, origin.rows));
  const Index n_chunks = ceil_div(std::ssize(rows), kGramChunk);
  const Index room = kGramWorkspace / (padded * (padded + kGramBlock));
  // Chunks are added in their own order, so how many run at once does not change the sum.
  const Index at_once = std::clamp<Index>(
      std::min<Index>(room, team.threads() > 1 ? 4 * team.threads() : 1), 1, n_chunks);
  std::vector<ChunkSum> workers;
  for (Index k = 0; k < at_once; ++k) workers.emplace_back(team, examples, padded_origin);

  Matrix total = zeros(team, order, order);
  for (Index done = 0; done < n_chunks; done += at_once) {
    std::vector<ConstView> parts(std::min(at_once, n_chunks - done));
    team.parallel_for(std::ssize(parts), [&](Index k) {
      const Indices rest = rows.subspan((done + k) * kGramChunk);
      parts[k] = workers[k].of(rest.first(std::min(kGramChunk, std::ssize(rest))));
    });
    team.for_blocks(order, 32, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        for (const ConstView& part : parts) {
          add_scaled(1, part.block(0, j, j + 1, 1), total.block(0, j, j + 1, 1));
        }
      }
    });
  }
  return total;
}

}  // namespace fastelm::readout
