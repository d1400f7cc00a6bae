// A wide H with its first neurons replaced by fewer columns that stand for them.
//
// Least-norm outputs depend on H through HH' alone, so the first c neurons may give way to R',
// where R is the triangle of their transpose's QR. Its errors are relative to each row's own
// length, so one R serves every fold and every scaling of the rows.
#pragma once

#include <map>

#include "fastelm/sweep/distinct_rows.hpp"
#include "fastelm/sweep/problem.hpp"

namespace fastelm::sweep {

class Condenser {
 public:
  // Prepares for runs of widths that start at `starts`. Cost: 2 N^2 L for all of them together.
  Condenser(Team& team, ConstView h, std::vector<Index> starts);

  // The shorter H for such a run, whose `widths` are renumbered to match. Empty if none is shorter.
  Matrix condense(Widths& widths) const;

 private:
  Team& team_;
  ConstView h_;
  DistinctRows distinct_;
  std::map<Index, Matrix> triangles_;  // by the number of neurons that each stands for
};

}  // namespace fastelm::sweep
