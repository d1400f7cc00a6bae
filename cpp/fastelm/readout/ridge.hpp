// Ridge regression for a list of penalties, with exact leave-one-out outputs.
//
//   minimise  sum_i w_i |h_i B + c - t_i|^2 + p |B|^2,   c free or zero
//
// Leaving a row out is a rank-one change, so its held-out output follows from the full solution
// and the row's leverage. There are three routes; the two cheap ones prove that they are accurate.
//
//   primal   decomposes Hc'Hc, L x L
//   dual     decomposes Hc Hc', where the distinct rows are no more than the unknowns
//   factor   works on R from Hc = QR, by its SVD if need be; least norm where the rank falls short
#pragma once

#include <optional>

#include "fastelm/readout/evidence.hpp"

namespace fastelm::readout {

// How many penalties are tried where the caller lists none.
inline constexpr Index kAutomaticPenalties = 27;

struct Ridge {
  Index width;  // how many of the neurons to use
  bool fit_intercept;
  bool wants_held_out;
  // If empty, half-decades over all the range in which a penalty matters and is resolved.
  std::vector<double> penalties = {};
  // If given, neuron j is penalised by p / column_scale[j]^2 ...
  std::vector<double> column_scale = {};
  // ... or by p + base[j]; this one only with an empty list of penalties.
  std::vector<double> base = {};
};

struct Solution {
  double penalty = 0;
  Matrix weights;    // B, width x M
  Matrix intercept;  // c, M x 1
  Matrix held_out;   // M x sample size, if wanted
};

// A solution per penalty. Nothing if one of them needs the summary in its triangular form.
std::optional<std::vector<Solution>> solve_ridge(Team& team, const Evidence& evidence,
                                                 const Ridge& ridge);

}  // namespace fastelm::readout
