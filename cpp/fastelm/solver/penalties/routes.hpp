// The three routes of ridge.hpp. Each gives a solution for each penalty. The first two leave it
// empty unless every eigenvalue of their penalised Gram matrix lies above `floor`.
#pragma once

#include "fastelm/solver/penalties/system.hpp"

namespace fastelm::solver {

std::vector<Solution> solve_primal(const CentredSystem& system, std::span<const double> penalties,
                                   double floor);
std::vector<Solution> solve_dual(const CentredSystem& system, std::span<const double> penalties,
                                 double floor);
// Needs a triangular summary or a complete sample.
std::vector<Solution> solve_by_factor(const CentredSystem& system,
                                      std::span<const double> penalties, Recorder& recorder);

// What the primal and the factor route share: the solutions from the inverses of Hc'Hc + p I, and
// from Hc'Tc in their basis.
std::vector<Solution> solve_from_inverses(const CentredSystem& system, const Inverses& inverses,
                                          ConstView reduced_targets);

}  // namespace fastelm::solver
