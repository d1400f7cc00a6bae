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

  // With the rows of a held batch (batches.hpp). Neither this nor `readout` calls BLAS.
  RunningRidge with_rows(Team& team, const Evidence& held) const;

  // It has no link, and its amplification is judged on the rows of the first evidence.
  Readout readout(Trace* trace = nullptr) const;

 private:
  struct Fixed {
    double alpha;
    bool fit_intercept;
    double weight;  // this and the rest are as `amplification` takes them
    std::vector<double> squares, spreads;
  };

  RunningRidge(std::shared_ptr<const Fixed> fixed, Summary centre, PackedTriangle triangle)
      : fixed_(std::move(fixed)), centre_(std::move(centre)), triangle_(std::move(triangle)) {}

  std::shared_ptr<const Fixed> fixed_;
  Summary centre_;  // the weight and the mean, which matter only to an intercept
  PackedTriangle triangle_;
};

}  // namespace fastelm::elm
