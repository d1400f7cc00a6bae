// From class outputs to probabilities: p_k is proportional to exp(g(o_k)), with
//
//   g(o) = linear * o + logarithmic * asinh(o / 0.1),   both coefficients non-negative.
//
// Least-squares outputs estimate the posterior itself where classes overlap, which the second term
// (nearly log o) suits, and act as margins where they don't, which the first does. One increasing g
// for all classes keeps their order, so the likeliest class is always the largest output.
//
// The output of a rare class hardly leaves zero, and no shared g is steep enough there. The
// log-odds of such a class against all the common ones are slope_k * o_k + offset_k, as in Platt's
// scaling. To keep the order, every logit is then held below that of the largest output, by at
// least 0.001 times the gap between the two outputs.
//
// Labels that do not exclude each other have no g. Each has the log-odds slope_k * o_k + offset_k,
// held on the side of zero that o_k is on, by at least 0.001 times o_k.
#pragma once

#include "fastelm/linalg/matrix.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

struct Link {
  double linear = 0, logarithmic = 1;
  // One for each class, and zero for a common one. Empty if no class is rare.
  std::vector<double> slopes = {}, offsets = {};

  bool multilabel() const { return linear == 0 && logarithmic == 0 && !slopes.empty(); }
};

// Minimises the weighted log loss of held-out `outputs` against one-hot `targets`, both M x n.
// `counts` are the observations that each column stands for.
Link calibrate(ConstView outputs, ConstView targets, std::span<const double> weights,
               std::span<const double> counts);

// The same for each label apart, whose `targets` are 1 where it is set and -1 elsewhere.
Link calibrate_labels(Team& team, ConstView outputs, ConstView targets,
                      std::span<const double> weights, std::span<const double> counts);

// M x n, like `outputs`. The first largest output of a column has its one largest probability. A
// label's probability is above a half just where its output is positive.
Matrix probabilities(Team& team, const Link& link, ConstView outputs);

}  // namespace fastelm
