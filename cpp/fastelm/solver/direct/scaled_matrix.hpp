// The caller's H or T times its weights, read a block at a time so that it is never copied whole.
#pragma once

#include "fastelm/evidence/row_source.hpp"

namespace fastelm::solver {

// factor * diag(row_factors) * values * diag(column_factors), for dense values.
struct ScaledMatrix {
  UserMatrix values;
  std::span<const double> row_factors = {}, column_factors = {};  // empty for all ones
  double factor = 1;

  Index rows() const { return values.n_rows; }
  Index cols() const { return values.n_columns; }
  bool is_wide() const { return rows() < cols(); }

  ScaledMatrix transposed() const {
    return {values.transposed(), column_factors, row_factors, factor};
  }
  // Whichever of the matrix and its transpose has no more columns than rows.
  ScaledMatrix tall() const { return is_wide() ? transposed() : *this; }
  ScaledMatrix first_columns(Index count) const;

  // Writes consecutive rows, from `first` on, to the columns of `out`.
  void load(Index first, View out) const;
  void load(Indices rows, View out) const;
  Matrix whole(Team& team) const;
  // The largest magnitude in each column, or NaN if there is one: cols x 1.
  Matrix column_maxima(Team& team) const;
};

// The rows [a t], for a summary.
class ScaledRows final : public RowSource {
 public:
  ScaledRows(const ScaledMatrix& a, const ScaledMatrix& t) : a_(a), t_(t) {}

  Index n_neurons() const override { return a_.cols(); }
  Index n_outputs() const override { return t_.cols(); }
  double weight(Index) const override { return 1; }
  void load(Indices rows, View out) const override;

 private:
  ScaledMatrix a_, t_;
};

}  // namespace fastelm::solver
