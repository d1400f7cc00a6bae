#include "fastelm/evidence/gram.hpp"

#include <cmath>

#include "fastelm/evidence/float_layer.hpp"
#include "fastelm/evidence/whitener.hpp"
#include "fastelm/linalg/dense.hpp"
#include "fastelm/runtime/instruction_set.hpp"
#include "fastelm/simd/gram_kernels.hpp"

namespace fastelm {
namespace {

// The rows are cut into chunks, which threads sum independently. Within a chunk, H is computed and
// multiplied one block of rows at a time.
constexpr Index kGramBlock = 4 * kBlockRows;
constexpr Index kTileStrips = 24;  // a tile's rows of one block fit the second-level cache

// A chunk has about six rows for each neuron, so that adding it to the total costs next to nothing.
Index chunk_count(Index order, Index n_rows) {
  const Index length = 6 * kGramBlock * ceil_div(order, kGramBlock);
  return std::max<Index>((n_rows + length / 2) / length, 1);
}

const simd::gram::Kernels& kernels() { return FASTELM_CHOSEN(simd::gram); }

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
  ChunkSum(Team& team, const RowSource& source, ConstView origin, ConstView whitener)
      : team_(team),
        source_(source),
        origin_(origin),
        whitener_(whitener),
        // The spare column keeps strips from falling into the same sets of the cache.
        block_(origin.rows, kGramBlock + 1),
        unwhitened_(origin.rows, whitener.empty() ? 0 : kGramBlock) {}

  void add(Indices rows, View out) {
    for (Index first = 0; first < std::ssize(rows); first += kGramBlock) {
      const Indices some = rows.subspan(first, std::min(kGramBlock, std::ssize(rows) - first));
      whitener_.empty() ? load_block(some) : load_whitened_block(some);
      add_block(std::ssize(some), out);
    }
  }

 private:
  simd::gram::Strips<T> strips(Index first, Index count) {
    return {block_.column(0) + first * kernel_.strip_rows, block_.cols * kernel_.strip_rows, count};
  }

  void load_block(Indices rows) {
    // These few columns are still in the second-level cache when they are packed.
    team_.for_blocks(std::ssize(rows), kBlockRows / 2, [&](Index first, Index count) {
      Matrix columns(origin_.rows, count);
      load(rows.subspan(first, count), columns);
      pack(rows.subspan(first, count), columns, origin_, first);
    });
  }

  void load_whitened_block(Indices rows) {
    const View columns = unwhitened_.columns(0, std::ssize(rows));
    team_.for_blocks(columns.cols, kBlockRows, [&](Index first, Index count) {
      load(rows.subspan(first, count), columns.columns(first, count));
      for (Index i = first; i < first + count; ++i) add_scaled(-1, origin_, columns.columns(i, 1));
    });
    whiten(team_, whitener_, columns.row_range(0, source_.n_neurons()));
    const Matrix no_shift = Matrix::zeros(origin_.rows, 1);
    team_.for_blocks(columns.cols, kBlockRows, [&](Index first, Index count) {
      pack(rows.subspan(first, count), columns.columns(first, count), no_shift, first);
    });
  }

  void load(Indices rows, View columns) const {
    const Index length = source_.length();
    fill(columns.row_range(length, 1), 1);
    fill(columns.row_range(length + 1, columns.rows - length - 1), 0);
    source_.load(rows, columns.row_range(0, length));
  }

  // Shifts and weighs the columns into the block, from `place` on.
  void pack(Indices rows, ConstView columns, ConstView origin, Index place) {
    std::vector<double> roots;
    for (Index row : rows) roots.push_back(std::sqrt(source_.weight(row)));
    if (kernel_.pack) {
      return kernel_.pack({columns.data, origin.data, roots.data(), columns.rows},
                          strips(place, columns.cols));
    }
    for (Index k = 0; k < columns.cols; ++k) {
      const double root = roots[k], *from = columns.column(k);
      T* to = block_.column(place + k);
      for (Index i = 0; i < columns.rows; ++i) to[i] = T(root * (from[i] - origin.data[i]));
    }
  }

  void add_block(Index count, View sum) {
    if (!kernel_.add_tile) {
      if constexpr (std::is_same_v<T, double>) {
        return rank_update(team_, 1, block_.columns(0, count), Op::N, 1, sum);
      } else {
        return add_gram(team_, block_.columns(0, count), sum);
      }
    }
    const Index n_strips = sum.rows / kernel_.strip_rows;
    const Index edge = n_strips <= 3 * kTileStrips / 2 ? n_strips : kTileStrips;
    std::vector<simd::gram::Tile> tiles;
    for (Index i = 0; i < n_strips; i += edge) {
      for (Index j = i; j < n_strips; j += edge) {
        tiles.push_back({sum.column(0), sum.stride, i, std::min(i + edge, n_strips), j,
                         std::min(j + edge, n_strips)});
      }
    }
    team_.parallel_for(std::ssize(tiles),
                       [&](Index k) { kernel_.add_tile(strips(0, count), tiles[k]); });
  }

  const simd::gram::Kernel<T>& kernel_ = kernel_for<T>();
  Team& team_;
  const RowSource& source_;
  ConstView origin_, whitener_;
  BasicMatrix<T> block_;
  Matrix unwhitened_;
};

// Chunks are added in their own order, so how many run at once does not change the sum.
Index chunks_at_once(Index order, Index n_chunks, int threads) {
  const Index room = kGramWorkspace / (order * (order + kGramBlock));
  return std::clamp<Index>(std::min<Index>(room, threads > 1 ? 4 * threads : 1), 1, n_chunks);
}

template <class T>
Matrix sum_chunks(Team& team, const RowSource& source, Indices rows, ConstView origin,
                  ConstView whitener, Matrix total = {}) {
  const Index strip = kernel_for<T>().strip_rows;
  const Index order = source.length() + 1, padded = ceil_div(order, strip) * strip;
  Matrix padded_origin = Matrix::zeros(padded, 1);
  copy(origin, padded_origin.row_range(0, origin.rows));
  const Index n_chunks = chunk_count(order, std::ssize(rows));
  const auto start_of = [&](Index chunk) { return chunk * std::ssize(rows) / n_chunks; };
  const Index at_once = chunks_at_once(padded, n_chunks, team.threads());
  std::vector<ChunkSum<T>> workers;
  for (Index k = 0; k < at_once; ++k) workers.emplace_back(team, source, padded_origin, whitener);

  // The first chunk goes straight into the total, which is often all that a fold needs.
  if (total.empty()) total = upper_zeros(team, padded, padded);
  total.rows = total.cols = padded;
  std::vector<Matrix> parts(at_once);
  for (Index done = 0; done < n_chunks; done += at_once) {
    const Index count = std::min(at_once, n_chunks - done);
    team.parallel_for(count, [&](Index k) {
      const Indices own = rows.first(start_of(done + k + 1)).subspan(start_of(done + k));
      if (done + k == 0) return workers[k].add(own, total);
      if (parts[k].empty()) parts[k] = upper_storage(padded, padded);
      for_upper_columns(team, parts[k], [](Index, View column) { fill(column, 0); });
      workers[k].add(own, parts[k]);
    });
    team.for_blocks(order, 32, [&](Index first, Index n) {
      for (Index j = first; j < first + n; ++j) {
        for (Index k = done == 0; k < count; ++k) {
          add_scaled(1, parts[k].block(0, j, j + 1, 1), total.block(0, j, j + 1, 1));
        }
      }
    });
  }
  total.rows = total.cols = order;
  return total;
}

// Examples whose one layer is computed in float32.
class RoundedExamples final : public RowSource {
 public:
  explicit RoundedExamples(const Examples& examples)
      : examples_(examples), rounded_(FloatLayer::of(examples.mapped())) {}

  Index n_neurons() const override { return examples_.n_neurons(); }
  Index n_outputs() const override { return examples_.n_outputs(); }
  double weight(Index row) const override { return examples_.weight(row); }
  void load(Indices rows, View out) const override {
    examples_.trained(rows, out, rounded_ ? &rounded_->layer : nullptr);
  }

 private:
  const Examples& examples_;
  std::optional<FloatLayer> rounded_;
};

}  // namespace

Matrix shifted_gram(Team& team, const RowSource& source, Indices rows, ConstView origin,
                    ConstView whitener, Matrix earlier) {
  return sum_chunks<double>(team, source, rows, origin, whitener, std::move(earlier));
}

Matrix shifted_gram(Team& team, const RowSource& source, Indices rows, ConstView origin,
                    Precision precision) {
  if (precision == Precision::kFloat64) return sum_chunks<double>(team, source, rows, origin, {});
  return sum_chunks<float>(team, source, rows, origin, {});
}

Matrix shifted_gram(Team& team, const Examples& examples, Indices rows, ConstView origin,
                    Precision precision) {
  if (precision == Precision::kFloat64) return sum_chunks<double>(team, examples, rows, origin, {});
  return sum_chunks<float>(team, RoundedExamples(examples), rows, origin, {});
}

double gram_workspace_bytes(Index order, Index n_rows, int threads) {
  const Index n_chunks = chunk_count(order, n_rows);
  const double blocks = sizeof(double) * double(order) * (2 * kGramBlock + kBlockRows);
  return double(chunks_at_once(order, n_chunks, threads)) *
         (blocks + (n_chunks > 1) * upper_bytes(order));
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
