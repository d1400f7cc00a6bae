// A fitted AutoELM: groups of neurons side by side, which own their arrays, and one readout.
#pragma once

#include <variant>

#include "fastelm/features/radial.hpp"
#include "fastelm/features/user_matrix.hpp"

namespace fastelm::guided {

// The arrays of each kind of neurons, in the shapes that its class in features/ takes.
struct LayerArrays {
  std::string_view activation;
  Matrix weights_transposed, biases;
};
struct BoxArrays {
  BasicMatrix<Index> inputs;
  Matrix thresholds, slopes;
};
struct RadialArrays {
  Matrix projection, centres;
  Norm norm;
};
struct WarpArrays {  // empty for neurons that see X itself
  std::vector<Index> columns;
  Matrix knots, levels;
  std::vector<Index> others = {};
  std::vector<double> factors = {};
};

struct NeuronGroup {
  WarpArrays warp;
  std::variant<LayerArrays, BoxArrays, RadialArrays> neurons;
};

// One term of a sum of outputs: `weights` (n_outputs x count) times the group's h, plus
// `intercept`.
struct Term : NeuronGroup {
  Matrix weights, intercept;
};

struct Model {
  Index n_columns = 0;
  std::vector<NeuronGroup> groups;  // at least one
  Matrix weights;                   // B', n_outputs x all the neurons
  Matrix intercept;                 // n_outputs x 1
};

// The sum of the terms, of which there is at least one. Neighbouring layers with one warp and
// activation become one layer, which stores that warp once.
Model sum_of(Index n_columns, std::vector<Term> terms);

// n_outputs x rows: the targets in their own units, or a logit for each class.
Matrix predict(Team& team, const Model& model, const UserMatrix& x);

}  // namespace fastelm::guided
