// A fitted AutoELM: groups of neurons side by side, which own their arrays, and one readout.
#pragma once

#include <variant>

#include "fastelm/features/feature_map.hpp"
#include "fastelm/features/radial.hpp"
#include "fastelm/models/guided/response.hpp"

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
  std::vector<NeuronGroup> groups;
  Matrix weights;                        // B', n_outputs x all the neurons
  Matrix intercept;                      // n_outputs x 1
  Lookups lookups = {};                  // a warp's columns from `n_columns` on are their outputs
  std::vector<Response> responses = {};  // for each output, or none
  std::vector<Index> term_sizes = {};    // the neurons of each term that `sum_of` was given

  Response response(Index k) const { return responses.empty() ? Response() : responses[k]; }
};

// The sum of `intercept` and the terms, whose own intercepts are left out. Neighbouring layers with
// one warp and activation become one layer, which stores that warp once.
Model sum_of(Index n_columns, std::vector<Term> terms, Matrix intercept);

// The model's way from X to H. It borrows the model's arrays.
class ModelMap {
 public:
  explicit ModelMap(const Model& model);
  ModelMap(const ModelMap&) = delete;

  const FeatureMap& get() const { return map_; }

 private:
  std::vector<double> zeros_, ones_;
  FeatureMap map_;
};

// n_outputs x rows, for all of X or some of it: the targets' means, or a logit for each class.
Matrix predict(Team& team, const Model& model, const UserMatrix& x);
Matrix predict(Team& team, const Model& model, const UserMatrix& x, Indices rows);
// The same before the responses.
Matrix bare_outputs(Team& team, const Model& model, const UserMatrix& x, Indices rows);

}  // namespace fastelm::guided
