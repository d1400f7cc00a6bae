// A member is one small ELM, fitted once for each split. The model is a weighted sum of members.
#pragma once

#include "fastelm/models/guided/inputs/columns.hpp"
#include "fastelm/models/guided/model.hpp"
#include "fastelm/models/guided/splits.hpp"

namespace fastelm::guided {

struct SplitMeans;

// What every member is fitted to.
struct Data {
  Team& team;
  const WidenedTable& table;
  std::span<const Split> splits;
  std::span<const Columns> columns;     // of each split, and as many for each
  std::span<const FloatMatrix> points;  // each split's rows through the squashed warp
  double effort;
  const SplitMeans* means = nullptr;  // of each split, if its last columns are such inputs

  Index n_splits() const { return std::ssize(splits); }
  Index n_columns() const { return columns[0].count(); }
  Index n_outputs() const { return table.n_fitted_outputs(); }

  // The rows of split `s` through the warp of its columns that has these levels.
  FloatMatrix warped(Index s, ConstView levels) const;

  // What the guiding rows of split `s` tell of the categories.
  Lookups lookups(Index s) const;

  // The held-out rows of all splits stand in one line. This is where those of split `s` begin.
  Index first_held_out(Index s) const {
    return s == 0 ? 0 : first_held_out(s - 1) + splits[s - 1].n_held_out();
  }
  Index n_held_out() const { return first_held_out(n_splits()); }
};

struct Member {
  // n_outputs x n_held_out. For classes these are logits or else estimates of the indicators, which
  // the blend turns into logits.
  FloatMatrix held_out;
  // The terms of one split as they gave `held_out`, from its guiding rows. That is their mean.
  std::function<std::vector<Term>(Index s)> trial;
  // Solves the readouts again with the held-out rows included. The member is the terms' mean.
  std::function<std::vector<Term>()> finish;
};

// One member that is the mean of several, each of as many terms.
Member mean_of(std::vector<Member> members);

// The columns' warp with the given levels.
WarpArrays warp_arrays(const Columns& columns, ConstView levels);

// From the members' numbers for a warp's inputs to the model's. Differences become subtractions.
void spell_out_inputs(const WidenedTable& table, WarpArrays& warp);

// Their numbers in X.
std::vector<Index> sources_of(std::span<const Row> rows);

// The broken line through (knots, levels) at x. It is constant beyond them.
double interpolated(std::span<const double> knots, std::span<const double> levels, double x);

// Scaled to sum to 1, unless all are zero.
std::vector<double> normalised(std::vector<double> values);

// The mean square of feature j, on a sample. The features are centred, so it is their variance.
double mean_square(ConstFloats points, Index j);

FloatMatrix transposed(Team& team, ConstFloats a);
using fastelm::transposed;

// A copy in the other precision.
template <class To, class From>
BasicMatrix<To> converted(BasicView<From> a) {
  BasicMatrix<To> result(a.rows, a.cols);
  for (Index j = 0; j < a.cols; ++j) std::copy_n(a.column(j), a.rows, result.column(j));
  return result;
}
inline Matrix in_float64(ConstFloats a) { return converted<double>(a); }
inline FloatMatrix in_float32(ConstView a) { return converted<float>(a); }

}  // namespace fastelm::guided
