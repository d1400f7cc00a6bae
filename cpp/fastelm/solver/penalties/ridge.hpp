// Ridge regression for a list of penalties, with exact leave-one-out outputs.
//
//   minimise  sum_i w_i |h_i B + c - t_i|^2 + p |B|^2,   c free or zero
//
// Leaving a row out is a rank-one change, so its held-out output follows from the full solution
// and the row's leverage. There are three routes. The first two square the condition number, so
// they are used only if a Cholesky factorisation shows that the penalised matrix can afford it.
//
//   primal   decomposes Hc'Hc, L x L
//   dual     decomposes Hc Hc', where the distinct rows are no more than the unknowns
//   factor   works on R from Hc = QR, and gives the least-norm solution if R is rank deficient
//
// Hc and Tc are the rows times sqrt(w), centred if there is an intercept.
//
// A group of near copies is held out as one row: their weighted mean, with their total weight. That
// removes all that they say of the targets at their place, and leaves only their small differences.
// Of rows that repeat by chance, just one observation is held out, since new rows will meet the
// rest.
#pragma once

#include <optional>

#include "fastelm/evidence/evidence.hpp"
#include "fastelm/solver/trace.hpp"

namespace fastelm::solver {

// How many penalties are tried where the caller lists none.
inline constexpr Index kAutomaticPenalties = 27;
// Penalties are solved together up to this many outputs in all. That keeps the products efficient
// for a few outputs, and the memory small for hundreds.
inline constexpr Index kOutputsAtOnce = 128;

struct Ridge {
  Index width;  // how many of the neurons to use
  bool fit_intercept;
  bool wants_held_out;
  // If empty, they descend by half-decades from one that shrinks B nearly to zero to one that is
  // nearly lost in the rounding of Hc'Hc.
  std::vector<double> penalties = {};
  // If given, neuron j is penalised by p / column_scale[j]^2.
  std::vector<double> column_scale = {};
  // If given, neuron j is penalised by p + base[j]. The list of penalties must then be empty.
  std::vector<double> base = {};
  // If given, it judges the held-out outputs of the penalties, which descend, with one error for
  // all the outputs or else one for each. Only the solution of least error is kept, for each output
  // its own. A tie goes to the larger penalty.
  std::function<std::vector<double>(ConstView)> errors = {};
  // The `neuron_squares` of this width, if the caller has them. That saves a pass over the sample.
  std::vector<double> squares = {};
};

struct Solution {
  std::vector<double> penalties;  // one for all the outputs, or one for each
  Matrix weights;                 // B, width x M
  Matrix intercept;               // c, M x 1
  Matrix held_out;                // M x sample size, if wanted

  // Replaces one output's part by that of another solution.
  void take_output(Index output, const Solution& from);
};

// A solution per penalty. Returns nothing if one needs the factor route, and the evidence has
// neither a triangular summary nor all its rows. The steps taken are appended to `trace`.
std::optional<std::vector<Solution>> solve_ridge(Team& team, const Evidence& evidence,
                                                 const Ridge& ridge, Trace* trace = nullptr);

}  // namespace fastelm::solver
