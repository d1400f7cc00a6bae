#include <array>
#include <cmath>

#include "check.hpp"

namespace fastelm::test {
namespace {

// Thin, on both sides of a patch's edges, and past a tile and a pass.
constexpr Index kLengths[] = {3, 17, 50, 277};

double element(ConstView a, Op op, Index i, Index j) { return op == Op::N ? a(i, j) : a(j, i); }

Matrix by_the_definition(ConstView a, Op op_a, ConstView b, Op op_b) {
  const Index depth = op_a == Op::N ? a.cols : a.rows;
  Matrix c = Matrix::zeros(op_a == Op::N ? a.rows : a.cols, op_b == Op::N ? b.cols : b.rows);
  for (Index j = 0; j < c.cols; ++j) {
    for (Index i = 0; i < c.rows; ++i) {
      for (Index k = 0; k < depth; ++k) c(i, j) += element(a, op_a, i, k) * element(b, op_b, k, j);
    }
  }
  return c;
}

Matrix random_operand(Index rows, Index cols, Op op) {
  return op == Op::N ? random_matrix(rows, cols) : random_matrix(cols, rows);
}

TEST(products_follow_their_definition) {
  for (const auto& [m, n, depth] : {std::array<Index, 3>{3, 50, 17},
                                    {17, 19, 277},
                                    {201, 31, 9},
                                    {25, 790, 3},
                                    {50, 2, 1100},
                                    {29, 11, 37},
                                    {53, 5, 9},
                                    {300, 7, 500}}) {
    for (Op op_a : {Op::N, Op::T}) {
      for (Op op_b : {Op::N, Op::T}) {
        const Matrix a = random_operand(m, depth, op_a), b = random_operand(depth, n, op_b);
        Matrix expected = by_the_definition(a, op_a, b, op_b), c(m, n);
        fill(c, std::nan(""));
        multiply(team, 2, a, op_a, b, op_b, 0, c);
        multiply(team, -3, a, op_a, b, op_b, 2, c);
        CHECK(relative_error(c, expected) < 1e-13);
      }
    }
  }
}

TEST(a_rank_update_leaves_the_lower_triangle_alone) {
  for (Index order : kLengths) {
    for (Op op : {Op::N, Op::T}) {
      const Matrix a = random_operand(order, 41, op);
      Matrix c = random_matrix(order, order);
      Matrix expected = by_the_definition(a, op, a, op == Op::N ? Op::T : Op::N);
      clear_lower(expected);
      add_scaled(1, c, expected);
      rank_update(team, 1, a, op, 1, c);
      CHECK(relative_error(c, expected) < 1e-13);
    }
  }
}

TEST(triangular_solves_undo_products_and_read_only_the_upper_triangle) {
  for (Index order : kLengths) {
    Matrix r = random_matrix(order, order);
    add_to_diagonal(r, 20);
    Matrix clean = copy_of(r);
    clear_lower(clean);
    for (Index count : {2, 37, 203}) {
      for (Op op : {Op::N, Op::T}) {
        const Matrix x = random_matrix(order, count), y = random_matrix(count, order);
        Matrix left = product(team, clean, op, x), right = product(team, y, Op::N, clean, op);
        solve_triangular(team, Side::Left, r, op, left);
        solve_triangular(team, Side::Right, r, op, right);
        CHECK(relative_error(left, x) < 1e-13 && relative_error(right, y) < 1e-13);
      }
    }
  }
}

TEST(tiles_change_no_bit) {
  const Matrix a = random_matrix(900, 611);
  const auto whitened = [&](int threads) {
    Team some(threads);
    Matrix r = gram(some, a, Op::T), q = copy_of(a);
    cholesky(some, r);
    solve_triangular(some, Side::Right, r, Op::N, q);
    return product(some, q, Op::N, symmetric_product(some, r, transposed(q)));
  };
  const Matrix alone = whitened(1);
  for (int threads : {2, 7}) CHECK(relative_error(whitened(threads), alone) == 0);
}

}  // namespace
}  // namespace fastelm::test
