#include "fastelm/linalg/tiles.hpp"

#include <cmath>

#include "fastelm/runtime/instruction_set.hpp"
#include "fastelm/simd/strip_kernels.hpp"

namespace fastelm {
namespace {

namespace strips = simd::strips;
static_assert(kMostLeafOrder <= strips::kMostOrder);

// Less work than this, in multiply-adds, is not worth another thread: about 20 microseconds in our
// kernels. BLAS's tiles are larger, since one thread pays for them too.
constexpr double kLeastOwnWork = 5e5, kLeastBlasWork = 4e6;
// Longer sides are cut for BLAS, so that a large product has tiles for many threads.
constexpr Index kMostBlasEdge = 512;
// Each thread gets about this many tiles, so that none waits long for the last.
constexpr int kTilesPerThread = 4;
// A tile has at most this much work, so that a computation can be stopped between two of them.
constexpr double kMostWork = 4e9;
// With a side shorter than this, copying the other factor into strips costs more than it saves.
constexpr Index kThin = 16;
// Such a product runs at the speed of memory, in tiles of about this many elements of that factor.
// A factor no larger than that is likely to be in the cache, and has a kernel of its own.
constexpr Index kThinElements = 1 << 17;
// A whole number of patches.
constexpr Index kEdgeUnit = 24;

const strips::Kernels& kernels() {
  static const strips::Kernels& chosen = FASTELM_CHOSEN(strips);
  return chosen;
}

double* workspace() {
  thread_local Matrix room(strips::kWorkspace, 1);
  return room.column(0);
}

// Into how many tiles our kernels' work is cut.
double tile_count(const Team& team, double work) {
  const double wanted = team.threads() > 1 ? kTilesPerThread * team.threads() : 1;
  return std::max({1.0, std::min(wanted, work / kLeastOwnWork), work / kMostWork});
}

// An edge of at most `most`, or about that, which cuts `length` evenly.
Index even_edge(Index length, double most) {
  const Index count = Index(std::ceil(double(length) / std::max(most, 1.0)));
  return ceil_div(ceil_div(length, count), kEdgeUnit) * kEdgeUnit;
}

strips::Strided<const double> strided(ConstView a, Op op) {
  if (op == Op::N) return {a.data, 1, a.stride};
  return {a.data, a.stride, 1};
}

// The tile of C = alpha op(A) op(B) + beta C from (i, j) on.
struct OwnProduct {
  void tile(Index i, Index j, Index height, Index width, bool is_upper) const {
    const Index m = std::min(height, c.rows - i), n = std::min(width, c.cols - j);
    kernels().multiply({strided(rows_of(a, op_a, i, m), op_a),
                        strided(columns_of(b, op_b, j, n), flipped(op_b)), &c(i, j), c.stride, m, n,
                        op_a == Op::N ? a.cols : a.rows, is_upper ? j - i : m, alpha, beta},
                       workspace());
  }

  ConstView a, b;
  Op op_a, op_b;
  View c;
  double alpha, beta;
};

bool suits_own_kernels(Index rows, Index cols, Index depth) {
  return kernels().multiply && std::min(rows, cols) >= kThin && depth > 0;
}

void for_strips(Team& team, Side side, View b, Index most, const std::function<void(View)>& body) {
  team.for_blocks(side == Side::Left ? b.cols : b.rows, most, [&](Index first, Index count) {
    body(side == Side::Left ? b.columns(first, count) : b.row_range(first, count));
  });
}

}  // namespace

Index fixed_edge(Index length, double work) {
  if (work < 2 * kLeastBlasWork) return std::max<Index>(length, 1);
  return ceil_div(ceil_div(length, 2 * ceil_div(length, 2 * kMostBlasEdge)), 8) * 8;
}

std::vector<std::pair<Index, Index>> upper_tiles(Index order, Index edge) {
  std::vector<std::pair<Index, Index>> tiles;
  for (Index j = 0; j < order; j += edge) {
    for (Index i = 0; i < j; i += edge) tiles.emplace_back(i, j);
  }
  for (Index j = 0; j < order; j += edge) tiles.emplace_back(j, j);
  return tiles;
}

void multiply_tiles(Team& team, double alpha, ConstView a, Op op_a, ConstView b, Op op_b,
                    double beta, View c) {
  const Index depth = op_a == Op::N ? a.cols : a.rows;
  if (kernels().multiply_thin && c.cols < kThin && op_b == Op::N &&
      c.rows * depth <= kThinElements) {
    team.checkpoint();
    return kernels().multiply_thin({a.data, b.data, c.data, a.stride, b.stride, c.stride, c.rows,
                                    c.cols, depth, op_a == Op::T, alpha, beta},
                                   0);
  }
  const double area = double(c.rows * c.cols), work = area * double(depth);
  const bool own = suits_own_kernels(c.rows, c.cols, depth), tall = c.rows >= c.cols;
  Index height = c.rows, width = c.cols;
  if (own) {
    // Square tiles copy the least.
    const double each = area / tile_count(team, work);
    const double across = std::max(std::sqrt(each), each / double(c.rows));
    width = even_edge(c.cols, std::min<double>(across, strips::kMostColumns));
    height = even_edge(c.rows, each / double(std::min(width, c.cols)));
  } else if (std::min(c.rows, c.cols) < kThin) {
    (tall ? height : width) = std::max<Index>(kThinElements / (depth + 1) / 8 * 8, 128);
  } else {
    if (tall || c.rows > kMostBlasEdge) height = fixed_edge(c.rows, work);
    if (!tall || c.cols > kMostBlasEdge) width = fixed_edge(c.cols, work);
  }
  const Index down = ceil_div(c.rows, height);
  team.parallel_for(down * ceil_div(c.cols, width), [&](Index tile) {
    const Index i = tile % down * height, j = tile / down * width;
    if (own) return OwnProduct{a, b, op_a, op_b, c, alpha, beta}.tile(i, j, height, width, false);
    const Index m = std::min(height, c.rows - i), n = std::min(width, c.cols - j);
    blas::gemm(alpha, rows_of(a, op_a, i, m), op_a, columns_of(b, op_b, j, n), op_b, beta,
               c.block(i, j, m, n));
  });
}

void rank_update_tiles(Team& team, double alpha, ConstView a, Op op, double beta, View c) {
  const Index depth = op == Op::N ? a.cols : a.rows;
  const double work = 0.5 * double(c.rows * c.rows) * double(depth);
  const bool own = suits_own_kernels(c.rows, c.cols, depth);
  const double count = own ? tile_count(team, work) : 1;
  const double fitting = count < 2 ? double(c.rows) : double(c.rows) / std::sqrt(2 * count);
  const Index edge = own ? even_edge(c.rows, std::min<double>(fitting, strips::kMostColumns))
                         : fixed_edge(c.rows, work / 2);
  const auto tiles = upper_tiles(c.rows, edge);
  team.parallel_for(std::ssize(tiles), [&](Index tile) {
    const auto [i, j] = tiles[tile];
    if (own) return OwnProduct{a, a, op, flipped(op), c, alpha, beta}.tile(i, j, edge, edge, true);
    const Index n = std::min(edge, c.rows - j);
    if (i == j) return blas::syrk(alpha, rows_of(a, op, j, n), op, beta, c.block(j, j, n, n));
    blas::gemm(alpha, rows_of(a, op, i, edge), op, rows_of(a, op, j, n), flipped(op), beta,
               c.block(i, j, edge, n));
  });
}

// Our kernel solves X U = B. A solve from the left is its transpose, and a lower triangle is an
// upper one with the unknowns taken backwards.
void solve_leaf(Team& team, Side side, ConstView r, Op op, View b) {
  const Index order = r.rows, count = side == Side::Left ? b.cols : b.rows;
  if (!suits_own_kernels(order, count, order)) {
    return for_strips(team, side, b, 256, [&](View strip) { blas::trsm(side, r, op, strip); });
  }
  const bool left = side == Side::Left, backwards = left == (op == Op::N);
  const double work = 0.5 * double(order * order) * double(count);
  for_strips(team, side, b, even_edge(count, count / tile_count(team, work)), [&](View strip) {
    strips::Substitution task{{r.data, 1, r.stride},
                              {strip.data, left ? b.stride : 1, left ? 1 : b.stride},
                              left ? strip.cols : strip.rows,
                              order};
    if (backwards) {
      task.u = {&r(order - 1, order - 1), -r.stride, -1};
      task.b.data += (order - 1) * task.b.depth_step;
      task.b.depth_step *= -1;
    }
    kernels().substitute(task, workspace());
  });
}

void multiply_leaf(Team& team, Side side, ConstView r, Op op, View b) {
  const Index most = std::max<Index>(128, Index(kLeastOwnWork) / (r.rows * r.rows + 1));
  for_strips(team, side, b, most, [&](View strip) { blas::trmm(side, r, op, strip); });
}

}  // namespace fastelm
