#include "fastelm/models/guided/model.hpp"

#include "fastelm/features/boxes.hpp"
#include "fastelm/features/warp.hpp"
#include "fastelm/models/predict.hpp"

namespace fastelm::guided {
namespace {

bool are_equal(const Matrix& a, const Matrix& b) {
  return std::ranges::equal(std::span(a.data, a.rows * a.cols), std::span(b.data, b.rows * b.cols));
}

bool are_equal(const WarpArrays& a, const WarpArrays& b) {
  return a.columns == b.columns && a.others == b.others && a.factors == b.factors &&
         are_equal(a.knots, b.knots) && are_equal(a.levels, b.levels);
}

Matrix stacked(ConstView top, ConstView bottom) {
  Matrix both(top.rows + bottom.rows, top.cols);
  copy(top, both.row_range(0, top.rows));
  copy(bottom, both.row_range(top.rows, bottom.rows));
  return both;
}

// Adds the neurons of `next` to `group`, if both are warped layers of one kind.
bool try_to_join(NeuronGroup& group, const NeuronGroup& next) {
  auto* layer = std::get_if<LayerArrays>(&group.neurons);
  const auto* more = std::get_if<LayerArrays>(&next.neurons);
  if (!layer || !more || layer->activation != more->activation) return false;
  if (group.warp.columns.empty() || !are_equal(group.warp, next.warp)) return false;
  layer->weights_transposed = stacked(layer->weights_transposed, more->weights_transposed);
  layer->biases = stacked(layer->biases, more->biases);
  return true;
}

// Views of the arrays as neurons that take `n_inputs`.
using SharedNeurons = std::shared_ptr<const Neurons>;

SharedNeurons neurons_of(const LayerArrays& a, Index) {
  const Activation activation{std::string(a.activation)};
  return std::make_shared<LayerNeurons>(
      Layer<double>{a.weights_transposed, a.biases.data, nullptr, activation});
}

SharedNeurons neurons_of(const BoxArrays& a, Index n_inputs) {
  return std::make_shared<BoxNeurons>(n_inputs, a.inputs, a.thresholds, a.slopes);
}

SharedNeurons neurons_of(const RadialArrays& a, Index) {
  return std::make_shared<RadialNeurons>(a.projection, a.centres, a.norm);
}

SharedNeurons neurons_of(const NeuronGroup& group, const Model& model) {
  const WarpArrays& warp = group.warp;
  const Index n_inputs = model.n_columns + (warp.columns.empty() ? 0 : model.lookups.n_outputs);
  const Index n_inner = warp.columns.empty() ? n_inputs : std::ssize(warp.columns);
  const SharedNeurons inner =
      std::visit([&](const auto& arrays) { return neurons_of(arrays, n_inner); }, group.neurons);
  if (warp.columns.empty()) return inner;
  return std::make_shared<WarpedNeurons>(n_inputs, Warp{warp.columns, warp.knots, warp.levels},
                                         Subtraction{warp.others, warp.factors}, inner);
}

}  // namespace

Model sum_of(Index n_columns, std::vector<Term> terms, Matrix intercept) {
  const Index n_outputs = intercept.rows;
  Index n_neurons = 0, first = 0;
  for (const Term& term : terms) n_neurons += term.weights.cols;
  Model model{n_columns, {}, Matrix(n_outputs, n_neurons), std::move(intercept)};
  for (Term& each : terms) {
    Term term = std::move(each);  // so that its arrays are freed once they are copied
    copy(term.weights, model.weights.columns(first, term.weights.cols));
    first += term.weights.cols;
    model.term_sizes.push_back(term.weights.cols);
    if (model.groups.empty() || !try_to_join(model.groups.back(), term)) {
      model.groups.push_back(std::move(term));
    }
  }
  return model;
}

ModelMap::ModelMap(const Model& model)
    : zeros_(model.n_columns, 0), ones_(model.n_columns, 1), map_{{zeros_, ones_}, {}} {
  for (const NeuronGroup& group : model.groups) map_.groups.push_back(neurons_of(group, model));
  if (model.lookups.n_outputs > 0) map_.lookups = {std::shared_ptr<void>(), &model.lookups};
}

Matrix predict(Team& team, const Model& model, const UserMatrix& x) {
  return predict(team, model, x, first_indices(x.n_rows));
}

Matrix predict(Team& team, const Model& model, const UserMatrix& x, Indices rows) {
  Matrix outputs = bare_outputs(team, model, x, rows);
  respond(model.responses, outputs);
  return outputs;
}

Matrix bare_outputs(Team& team, const Model& model, const UserMatrix& x, Indices rows) {
  const ModelMap map(model);
  return fastelm::predict(team, MappedRows(x, map.get()), rows, model.weights,
                          model.intercept.data);
}

}  // namespace fastelm::guided
