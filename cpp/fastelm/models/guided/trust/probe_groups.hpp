// A group of neurons and its readout, laid out so that a change of one input costs little.
//
//   linear   the outputs move by a multiple of one column
//   layer    so do the sums x W + b, and the activation is taken again
//   boxes    only the walls on that input are taken again
//   radial   each distance moves by that input's term
//
// All but the first work in float32, so their outputs drift by about 1e-6 as changes add up.
#pragma once

#include "fastelm/features/neurons.hpp"
#include "fastelm/linalg/blas.hpp"

namespace fastelm::guided {

struct Change {
  Index input;
  double from, to;
};

class ProbeGroup {
 public:
  // What is kept of one row. Each kind gives the middle three its own meaning.
  struct State {
    std::vector<double> outputs;
    FloatMatrix sums, h;
    std::vector<double> point;
    std::vector<Index> spare_columns;
    std::vector<float> spare_steps, spare_outputs;
  };

  // `weights` is n_outputs x the neurons. Throws std::invalid_argument for another kind of them.
  static std::unique_ptr<const ProbeGroup> of(const Neurons& neurons, ConstView weights);
  virtual ~ProbeGroup() = default;

  virtual bool reads(Index input) const = 0;
  // For inputs that are all zero. The outputs are right once `update` has been called.
  virtual State start() const = 0;
  virtual void update(std::span<const Change> changes, State& state) const = 0;
};

}  // namespace fastelm::guided
