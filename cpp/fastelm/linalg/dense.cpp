#include "fastelm/linalg/dense.hpp"

#include "fastelm/linalg/tiles.hpp"

namespace fastelm {
namespace {

// LAPACK gets triangles of up to this order. Larger ones are halved, so that products do the work.
constexpr Index kLeaf = 48;

Index half(Index order) { return ceil_div(order / 2, 24) * 24; }

// A small result with a long inner dimension has too few tiles for many threads, so the inner
// dimension is cut as well. `part(first, length, beta, c)` adds one range's share to c.
template <class Part>
void sum_over_ranges(Team& team, Index inner, double beta, View c, const Part& part) {
  constexpr Index kSmallResult = 128 * 128, kLeastRange = 512, kMostRanges = 32;
  constexpr double kLeastWork = 2e6;  // multiply-adds
  const Index ranges = std::min(inner / kLeastRange, kMostRanges), size = c.rows * c.cols;
  if (ranges < 2 || size > kSmallResult || double(size) * double(inner) < kLeastWork) {
    return part(0, inner, beta, c);
  }
  const Index length = ceil_div(inner, ranges);
  std::vector<Matrix> shares(ranges);
  team.parallel_for(ranges, [&](Index k) {
    shares[k] = Matrix::zeros(k > 0 ? c.rows : 0, c.cols);
    part(k * length, std::min(length, inner - k * length), k > 0 ? 1 : beta, k > 0 ? shares[k] : c);
  });
  team.for_blocks(c.cols, 32, [&](Index j, Index width) {
    for (Index k = 1; k < ranges; ++k)
      add_scaled(1, shares[k].columns(j, width), c.columns(j, width));
  });
}

// Solves with, or multiplies by, R = [R11 R12; 0 R22] by halves.
void apply_triangular(Team& team, bool solve, Side side, ConstView r, Op op, View b) {
  if (b.empty()) return;
  if (r.rows <= kMostLeafOrder) return (solve ? solve_leaf : multiply_leaf)(team, side, r, op, b);
  const Index h = half(r.rows), rest = r.rows - h;
  const bool left = side == Side::Left;
  ConstView r_source = r.leading(h), r_target = r.block(h, h, rest, rest);
  View source = left ? b.row_range(0, h) : b.columns(0, h);
  View target = left ? b.row_range(h, rest) : b.columns(h, rest);
  if (left == (op == Op::N)) {  // R12 carries the second half into the first
    std::swap(r_source, r_target);
    std::swap(source, target);
  }
  const ConstView r12 = r.block(0, h, h, rest);
  const double sign = solve ? -1 : 1;
  apply_triangular(team, solve, side, solve ? r_source : r_target, op, solve ? source : target);
  if (left) {
    multiply(team, sign, r12, op, source, Op::N, 1, target);
  } else {
    multiply(team, sign, source, Op::N, r12, op, 1, target);
  }
  apply_triangular(team, solve, side, solve ? r_target : r_source, op, solve ? target : source);
}

// From this order on, the memory that small pages save a triangle is worth their slower faults.
constexpr Index kLeanOrder = 2600;

Index columns_per_piece(Index rows) { return std::max<Index>(8, (1 << 16) / (rows + 1)); }

}  // namespace

void multiply(Team& team, double alpha, ConstView a, Op op_a, ConstView b, Op op_b, double beta,
              View c) {
  if (c.empty()) return;
  sum_over_ranges(team, op_a == Op::N ? a.cols : a.rows, beta, c,
                  [&](Index first, Index length, double keep, View sum) {
                    multiply_tiles(team, alpha, columns_of(a, op_a, first, length), op_a,
                                   rows_of(b, op_b, first, length), op_b, keep, sum);
                  });
}

Matrix product(Team& team, ConstView a, Op op_a, ConstView b, Op op_b) {
  Matrix c(op_a == Op::N ? a.rows : a.cols, op_b == Op::N ? b.cols : b.rows);
  multiply(team, 1, a, op_a, b, op_b, 0, c);
  return c;
}

void rank_update(Team& team, double alpha, ConstView a, Op op, double beta, View c) {
  if (c.empty()) return;
  sum_over_ranges(team, op == Op::N ? a.cols : a.rows, beta, c,
                  [&](Index first, Index length, double keep, View sum) {
                    rank_update_tiles(team, alpha, columns_of(a, op, first, length), op, keep, sum);
                  });
}

Matrix gram(Team& team, ConstView a, Op op) {
  const Index order = op == Op::N ? a.rows : a.cols;
  Matrix c = zeros(team, order, order);
  rank_update(team, 1, a, op, 1, c);
  return c;
}

FloatMatrix product(Team& team, ConstFloats a, Op op_a, ConstFloats b) {
  FloatMatrix c(op_a == Op::N ? a.rows : a.cols, b.cols);
  const double work = double(c.rows * c.cols) * double(b.rows);
  team.for_blocks(b.cols, fixed_edge(b.cols, work), [&](Index j, Index n) {
    blas::gemm(1, a, op_a, b.columns(j, n), Op::N, 0, c.columns(j, n));
  });
  return c;
}

void add_gram(Team& team, ConstFloats a, View c) {
  const Index edge = fixed_edge(c.rows, 0.25 * double(c.rows * c.rows) * double(a.cols));
  const auto tiles = upper_tiles(c.rows, edge);
  team.parallel_for(std::ssize(tiles), [&](Index tile) {
    const auto [i, j] = tiles[tile];
    const Index n = std::min(edge, c.rows - j);
    FloatMatrix share(i == j ? n : edge, n);
    if (i == j) {
      blas::syrk(1, a.row_range(j, n), Op::N, 0, share);
    } else {
      blas::gemm(1, a.row_range(i, edge), Op::N, a.row_range(j, n), Op::T, 0, share);
    }
    for (Index q = 0; q < n; ++q) {
      for (Index p = 0; p < (i == j ? q + 1 : edge); ++p) c(i + p, j + q) += share(p, q);
    }
  });
}

Matrix symmetric_product(Team& team, ConstView s, ConstView b) {
  Matrix c(b.rows, b.cols);
  // A strip's diagonal block is copied whole, which a thin B does not repay.
  team.for_blocks(s.rows, b.cols < 32 ? 64 : 384, [&](Index i, Index n) {
    const Index end = i + n, rest = s.rows - end;
    Matrix diagonal = copy_of(team, s.block(i, i, n, n));
    mirror_upper(diagonal);
    const View strip = c.row_range(i, n);
    multiply(team, 1, diagonal, Op::N, b.row_range(i, n), Op::N, 0, strip);
    multiply(team, 1, s.block(0, i, i, n), Op::T, b.row_range(0, i), Op::N, 1, strip);
    multiply(team, 1, s.block(i, end, n, rest), Op::N, b.row_range(end, rest), Op::N, 1, strip);
  });
  return c;
}

void project_out(Team& team, ConstView directions, View y) {
  if (directions.empty()) return;
  multiply(team, -1, directions, Op::N, product(team, directions, Op::T, y), Op::N, 1, y);
}

void solve_triangular(Team& team, Side side, ConstView r, Op op, View b) {
  apply_triangular(team, true, side, r, op, b);
}

void multiply_triangular(Team& team, Side side, ConstView r, Op op, View b) {
  apply_triangular(team, false, side, r, op, b);
}

// X R = I is solved from left to right, as in LAPACK. Inverting the two halves independently, with
// X12 from a solve with each, would be off by eps * kappa^2.
void invert_triangular(Team& team, View r) {
  if (r.rows <= kLeaf) return blas::trtri(r);
  const Index h = half(r.rows), rest = r.rows - h;
  const View r12 = r.block(0, h, h, rest), r22 = r.block(h, h, rest, rest);
  invert_triangular(team, r.leading(h));
  multiply_triangular(team, Side::Left, r.leading(h), Op::N, r12);
  solve_triangular(team, Side::Right, r22, Op::N, r12);
  team.for_blocks(rest, columns_per_piece(h),
                  [&](Index j, Index n) { scale(r12.columns(j, n), -1); });
  invert_triangular(team, r22);
}

void square_triangular(Team& team, View r) {
  if (r.rows <= kLeaf) {
    Matrix factor = copy_of(r);
    clear_lower(factor);
    return blas::syrk(1, factor, Op::N, 0, r);
  }
  const Index h = half(r.rows), rest = r.rows - h;
  const View r12 = r.block(0, h, h, rest), r22 = r.block(h, h, rest, rest);
  square_triangular(team, r.leading(h));
  rank_update(team, 1, r12, Op::N, 1, r.leading(h));
  multiply_triangular(team, Side::Right, r22, Op::T, r12);
  square_triangular(team, r22);
}

Index cholesky(Team& team, View a) {
  if (a.rows <= kLeaf) return blas::potrf(a);
  const Index h = half(a.rows), rest = a.rows - h;
  if (const Index factored = cholesky(team, a.leading(h)); factored < h) return factored;
  const View a12 = a.block(0, h, h, rest), a22 = a.block(h, h, rest, rest);
  solve_triangular(team, Side::Left, a.leading(h), Op::T, a12);
  rank_update(team, -1, a12, Op::T, 1, a22);
  return h + cholesky(team, a22);
}

void solve_cholesky(Team& team, ConstView r, View b) {
  solve_triangular(team, Side::Left, r, Op::T, b);
  solve_triangular(team, Side::Left, r, Op::N, b);
}

Matrix copy_of(Team& team, ConstView a) {
  Matrix result(a.rows, a.cols);
  team.for_blocks(a.cols, columns_per_piece(a.rows),
                  [&](Index j, Index n) { copy(a.columns(j, n), result.columns(j, n)); });
  return result;
}

Matrix transposed(Team& team, ConstView a) {
  Matrix result(a.cols, a.rows);
  team.for_blocks(a.rows, columns_per_piece(a.cols),
                  [&](Index i, Index n) { transpose(a.row_range(i, n), result.columns(i, n)); });
  return result;
}

Matrix zeros(Team& team, Index rows, Index cols) {
  Matrix result(rows, cols);
  team.for_blocks(cols, columns_per_piece(rows),
                  [&](Index j, Index n) { fill(result.columns(j, n), 0); });
  return result;
}

Matrix upper_storage(Index rows, Index cols) {
  return {rows, cols, rows >= kLeanOrder ? Pages::kSmall : Pages::kHugeIfLarge};
}

Matrix upper_zeros(Team& team, Index rows, Index cols) {
  Matrix result = upper_storage(rows, cols);
  for_upper_columns(team, result, [](Index, View column) { fill(column, 0); });
  return result;
}

void for_upper_columns(Team& team, View a, const std::function<void(Index, View)>& visit) {
  team.for_blocks(a.cols, 64, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j)
      visit(j, a.block(0, j, std::min(j + 1, a.rows), 1));
  });
}

void copy_upper(Team& team, ConstView from, View to) {
  for_upper_columns(team, to,
                    [&](Index j, View column) { copy(from.block(0, j, column.rows, 1), column); });
}

// A column touches on average one page more than its elements fill.
double upper_bytes(Index order) {
  constexpr double kPageBytes = 4096;
  const double n = double(order), square = sizeof(double) * n * n;
  return order >= kLeanOrder ? square / 2 + kPageBytes * n : square;
}

}  // namespace fastelm
