// A ridge under one fixed penalty, for which a further row and the solve each cost L^2.
//
// It holds the factor of the centred rows stacked on sqrt(alpha) I. That gives the answer of
// recursive least squares, without the inverse whose rounding errors that method lets build up.
#pragma once

#include "fastelm/linalg/packed_triangle.hpp"
#include "fastelm/models/elm/readout.hpp"

namespace fastelm::elm {

class RunningRidge {
 public:
  // Nothing unless the penalised rows have full rank with room to spare. Cost: L^3.
  static std::optional<RunningRidge> of(Team& team, const Evidence& evidence, double alpha,
                                        const Task& task);

  // Adds a held batch (batches.hpp). After a throw, the ridge is of no more use. Neither this nor
  // `readout` calls BLAS.
  void add(Team& team, const Evidence& held);

  // It has no link, and its amplification is judged on the rows of the first evidence.
  Readout readout(Trace* trace = nullptr) const;

 private:
  RunningRidge(Team& team, const Evidence& evidence, Summary penalised, double alpha,
               const Task& task);

  double alpha_;
  bool fit_intercept_;
  double first_weight_;  // this and the next two are as `amplification` takes them
  std::vector<double> squares_, spreads_;
  double weight_;  // this and the mean matter only to an intercept
  Matrix mean_;
  PackedTriangle triangle_;
};

}  // namespace fastelm::elm
