// A wide H with its first neurons replaced by fewer columns that stand for them. Without this,
// every batch that starts at a large width would pay again for all the neurons before it.
//
// Least-norm and ridge outputs depend on H through HH' alone, so the first neurons may give way to
// R', where R is the triangular factor of their transpose. The errors of R are relative to each
// row's own length, so one R serves every fold and every scaling of the rows.
#pragma once

#include <map>

#include "fastelm/solver/held/batches.hpp"
#include "fastelm/solver/held/distinct_rows.hpp"

namespace fastelm::solver {

class Compressor {
 public:
  // Cost: 2 N^2 L for all the batches together.
  Compressor(Team& team, ConstView h, const std::vector<Batch>& batches);

  // The narrower H for a batch, whose `widths` are renumbered to match. Empty if there is none.
  Matrix compress(Widths& widths) const;

 private:
  Team& team_;
  ConstView h_;
  DistinctRows distinct_;
  std::map<Index, Matrix> triangles_;  // R, by the number of neurons that it stands for
};

}  // namespace fastelm::solver
