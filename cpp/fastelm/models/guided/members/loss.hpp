// The loss of a split's rows that the boxes descend: the log loss for classes, or else a deviance.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

// Its matrices have a column for each output, and hold the split's rows from `first` on.
class Loss {
 public:
  Loss(const Data& data, const Split& split);

  // The outputs, as one column, that suit the first `n_fitted` rows best if X is ignored.
  Matrix best_constant(Index n_fitted) const;

  // Writes minus the first derivative of each row's weighted loss, and the second.
  void differentiate(Index first, Floats outputs, Floats residuals, Floats curvatures) const;

  // The weighted sum of the rows' losses. It may write to `spare`.
  double total(Index first, Floats outputs, Floats spare) const;

  float scale() const { return scale_; }  // of a ridge, against the one for squares
  double longest_step() const {
    return longest_step_;
  }  // by which one neuron may move an output in a round

 private:
  bool is_logistic_;
  FloatMatrix targets_;
  std::span<const float> weights_;
  std::vector<Response> responses_;
  float scale_ = 1;
  double longest_step_ = std::numeric_limits<double>::infinity();
};

}  // namespace fastelm::guided
