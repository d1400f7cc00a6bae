// A = U R V', for any A: U and V have orthonormal columns, and the square triangle R has just the
// singular values above the cutoff. Only Householder reflections touch A, so it is as accurate as
// an SVD.
#pragma once

#include "fastelm/linalg/qr.hpp"

namespace fastelm::solver {

// The largest element of A must be near 1. Singular values up to rcond * sigma_max count as zero.
class TwoSided {
 public:
  // Of an A with no more columns than rows. Cost: 2 rows cols^2, or less if its rank is low.
  static TwoSided of_tall(Team& team, Matrix a, double rcond);
  // Of a square triangle that is zero below its diagonal.
  static TwoSided of_triangle(Team& team, Matrix r, double rcond);

  // Becomes the decomposition of A'.
  void transpose();

  // The X of least norm that minimises |A X - B|^2 + alpha |X|^2.
  Matrix solve(ConstView b, double alpha) const;
  Matrix pseudo_inverse() &&;

 private:
  // The columns of a Q from `skipped` on. U and V are each a product of a few, outermost first.
  struct Basis {
    Qr qr;
    Index skipped = 0;
    std::vector<Index> order = {};  // in which they are taken, once `sort_rows` has changed it
  };
  struct Bases {
    Index length;  // the rows of U or V
    std::vector<Basis> factors = {};
  };

  TwoSided(Team& team, Index rows, Index cols) : team_(team), left_{rows}, right_{cols} {}

  // The sides of R itself, which stands transposed between U and V if `op_` says so.
  Bases& row_side() { return op_ == Op::N ? left_ : right_; }
  Bases& column_side() { return op_ == Op::N ? right_ : left_; }

  void factor(Matrix a, double negligible);
  void flip();
  void sort_rows();
  void truncate(double rcond, double negligible);
  Matrix reduce(const Bases& side, ConstView b) const;  // U'B or V'B
  Matrix expand(const Bases& side, Matrix y) const;     // U Y or V Y

  Team& team_;
  Bases left_, right_;
  Matrix r_;
  Op op_ = Op::N;
};

}  // namespace fastelm::solver
