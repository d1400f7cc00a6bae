#include "fastelm/evidence/gram.hpp"

#include <cmath>

#include "fastelm/evidence/float_layer.hpp"
#include "fastelm/linalg/dense.hpp"
#include "fastelm/runtime/instruction_set.hpp"
#include "fastelm/simd/gram_kernels.hpp"

namespace fastelm {
namespace {

// The rows are cut into chunks, which threads sum independently. Within a chunk, H is computed and
// multiplied one block of rows at a time.
constexpr Index kGramBlock = 4 * kBlockRows, kGramChunk = 6 * kGramBlock;
constexpr Index kTileStrips = 24;  // a tile's rows of one block fit the second-level cache

const simd::gram::Kernels& kernels() {
#if defined(__x86_64__)
  if (instruction_set() == "avx512") return simd::gram::avx512;
  if (instruction_set() == "avx2") return simd::gram::avx2;
#endif
  return simd::gram::baseline;
}

template <class T>
const simd::gram::Kernel<T>& kernel_for() {
  if constexpr (std::is_same_v<T, double>) {
    return kernels().doubles;
  } else {
    return kernels().floats;
  }
}

// The sum over one chunk. The kernels work on strips of a few neurons (simd/gram_kernels.hpp), so
// the columns [h; t; 1] and `origin` are padded with zeros to a whole number of strips.
template <class T>
class ChunkSum {
 public:
  ChunkSum(Team& team, const Examples& examples, const Layer<float>* rounded, ConstView origin)
      : team_(team),
        examples_(examples),
        rounded_(rounded),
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
  simd::gram::Strips<T> strips(Index first, Index count) {
    return {block_.column(0) + first * kernel_.strip_rows, block_.cols * kernel_.strip_rows, count};
  }

  void load(Indices rows, Index place) {
    const Index count = std::ssize(rows), length = examples_.length();
    Matrix columns(origin_.rows, count);
    fill(columns.row_range(length, 1), 1);
    fill(columns.row_range(length + 1, columns.rows - length - 1), 0);
    examples_.trained(rows, columns.row_range(0, length), rounded_);
    std::vector<double> roots;
    for (Index row : rows) roots.push_back(std::sqrt(examples_.weight(row)));
    if (kernel_.pack) {
      return kernel_.pack({columns.data, origin_.data, roots.data(), columns.rows},
                          strips(place, count));
    }
    for (Index k = 0; k < count; ++k) {
      const double root = roots[k], *from = columns.column(k), *origin = origin_.data;
      T* to = block_.column(place + k);
      for (Index i = 0; i < columns.rows; ++i) to[i] = T(root * (from[i] - origin[i]));
    }
  }

  void add_block(Index count) {
    if (!kernel_.add_tile) {
      if constexpr (std::is_same_v<T, double>) {
        return rank_update(team_, 1, block_.columns(0, count), Op::N, 1, sum_);
      } else {
        return add_gram(team_, block_.columns(0, count), sum_);
      }
    }
    const Index n_strips = sum_.rows / kernel_.strip_rows;
    const Index edge = n_strips <= 3 * kTileStrips / 2 ? n_strips : kTileStrips;
    std::vector<simd::gram::Tile> tiles;
    for (Index i = 0; i < n_strips; i += edge) {
      for (Index j = i; j < n_strips; j += edge) {
        tiles.push_back({sum_.column(0), sum_.stride, i, std::min(i + edge, n_strips), j,
                         std::min(j + edge, n_strips)});
      }
    }
    team_.parallel_for(std::ssize(tiles),
                       [&](Index k) { kernel_.add_tile(strips(0, count), tiles[k]); });
  }

  const simd::gram::Kernel<T>& kernel_ = kernel_for<T>();
  Team& team_;
  const Examples& examples_;
  const Layer<float>* rounded_;
  ConstView origin_;
  BasicMatrix<T> block_;
  Matrix sum_;
};

template <class T>
Matrix sum_chunks(Team& team, const Examples& examples, Indices rows, ConstView origin) {
  const Index strip = kernel_for<T>().strip_rows;
  const Index order = examples.length() + 1, padded = ceil_div(order, strip) * strip;
  Matrix padded_origin = Matrix::zeros(padded, 1);
  copy(origin, padded_origin.row_range(0, origin.rows));
  const Index n_chunks = ceil_div(std::ssize(rows), kGramChunk);
  const Index room = kGramWorkspace / (padded * (padded + kGramBlock));
  // Chunks are added in their own order, so how many run at once does not change the sum.
  const Index at_once = std::clamp<Index>(
      std::min<Index>(room, team.threads() > 1 ? 4 * team.threads() : 1), 1, n_chunks);
  const auto rounded = std::is_same_v<T, float> ? FloatLayer::of(examples.mapped()) : std::nullopt;
  std::vector<ChunkSum<T>> workers;
  for (Index k = 0; k < at_once; ++k)
    workers.emplace_back(team, examples, rounded ? &rounded->layer : nullptr, padded_origin);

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

}  // namespace

Matrix shifted_gram(Team& team, const Examples& examples, ConstView origin) {
  return sum_chunks<double>(team, examples, examples.rows(), origin);
}

Matrix shifted_gram(Team& team, const Examples& examples, Indices rows, ConstView origin,
                    Precision precision) {
  const bool single = precision == Precision::kFloat32;
  return (single ? sum_chunks<float> : sum_chunks<double>)(team, examples, rows, origin);
}

// A block's sum is off by about 2 eps of the mean diagonal entry where neurons are fully
// correlated, and by less otherwise. The errors of different blocks and entries are taken as
// independent, so they average out over the blocks, and make a random matrix of norm 2 sqrt(order)
// times an entry.
double float32_gram_error(Index n_rows, Index order) {
  const double n_blocks = double(ceil_div(n_rows, kGramBlock));
  return 4 * std::numeric_limits<float>::epsilon() / std::sqrt(n_blocks * double(order));
}

}  // namespace fastelm
