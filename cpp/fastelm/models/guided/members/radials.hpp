// Radial neurons centred among the training rows: a kernel ELM in a metric that other members
// learnt.
//
// The penalty is the centres' own kernel matrix, so the fit nears kernel ridge regression as the
// centres grow in number.
#pragma once

#include "fastelm/models/guided/member.hpp"
#include "fastelm/models/guided/members/nests.hpp"

namespace fastelm::guided {

// Where one split's distances are measured: through a warp, and then a projection if there is one.
struct Space {
  WarpArrays warp;
  std::vector<Index> kept;  // which of the split's columns the warp has, if there is no projection
  Matrix projection;
  Norm norm;
  FloatMatrix points;  // the split's rows there, scaled by the kernel's width
};

// Euclidean distance in the metric (1 - isotropy) G + isotropy I / d.
Space metric_space(const Data& data, Index s, ConstView metric, double isotropy, Random random);

// Manhattan distance, with each column stretched where the box neurons have useful walls. Rows on
// two sides of a threshold that matters are then far apart.
Space wall_space(const Data& data, Index s, ConstView metric, std::span<const Wall> walls);

// Fits one member after another to the same spaces, which there is one of for each split.
class Radials {
 public:
  Radials(const Data& data, std::vector<Space> spaces, Random random);

  Member fit(Index n_centres);

  // Of the spaces, and of one fit to them.
  static Footprint spaces_footprint(const Shape& shape);
  static Footprint footprint(const Shape& shape, double n_centres);

  // The share by which the last fit lowered the held-out squared error of the one before.
  double last_gain() const { return gain_; }

 private:
  const Data& data_;
  std::shared_ptr<const std::vector<Space>> spaces_;
  Random random_;
  double error_ = 0, gain_ = 0;
  int step_ = tuning::ridges::kFirstRadialStep;  // the last penalty, where the next search starts
};

}  // namespace fastelm::guided
