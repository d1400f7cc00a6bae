// The three routes of ridge.hpp. The first two refuse a penalty unless every eigenvalue of their
// penalised Gram matrix lies above `floor`, and choose among the others if the ridge asks for that.
#pragma once

#include "fastelm/solver/penalties/system.hpp"

namespace fastelm::solver {

Outcome solve_primal(const CentredSystem& system, std::span<const double> penalties, double floor);
Outcome solve_dual(const CentredSystem& system, std::span<const double> penalties, double floor);
// A solution for each penalty. Needs a triangular summary or a complete sample.
std::vector<Solution> solve_by_factor(const CentredSystem& system,
                                      std::span<const double> penalties, Recorder& recorder);

// What the primal and the factor route share: the solutions from the inverses of Hc'Hc + p I, and
// from Hc'Tc in their basis.
Outcome solve_from_inverses(const CentredSystem& system, const Inverses& inverses,
                            ConstView reduced_targets, std::span<const double> penalties,
                            bool chooses);

}  // namespace fastelm::solver
