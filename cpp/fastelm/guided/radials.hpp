// Radial neurons centred on training rows: a kernel ELM in a metric that other members learnt.
//
// The penalty is the centres' own kernel matrix, so the fit tends to kernel ridge regression as the
// centres grow to all the rows.
#pragma once

#include "fastelm/guided/member.hpp"
#include "fastelm/guided/nests.hpp"

namespace fastelm::guided {

// Where one split's distances are measured: through a warp, and then a projection if there is one.
struct Space {
  WarpArrays warp;
  Matrix projection;
  Norm norm;
  FloatMatrix points;              // the split's rows there, scaled by the kernel's width
  std::vector<double> importance;  // of each column of X
};

// Euclidean distance in the metric (1 - isotropy) G + isotropy I / d.
Space metric_space(const Data& data, Index s, ConstView metric, double isotropy, Random random);

// Manhattan distance, with each column stretched where the box neurons have useful walls. Rows on
// two sides of a threshold that matters are then far apart.
Space wall_space(const Data& data, Index s, ConstView metric, std::span<const Wall> walls);

// Fits one member after another to the same spaces, which there is one of for each split.
class Radials {
 public:
  Radials(const Data& data, std::vector<Space> spaces);

  Member fit(Index n_centres);

 private:
  const Data& data_;
  std::shared_ptr<const std::vector<Space>> spaces_;
  int step_ = -1;  // the last penalty, where the next search starts
};

}  // namespace fastelm::guided
