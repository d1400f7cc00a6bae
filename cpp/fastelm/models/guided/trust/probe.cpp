#include "fastelm/models/guided/trust/probe.hpp"

#include <cmath>

namespace fastelm::guided {

double log_sum_exp(std::span<const double> logits) {
  const double top = std::ranges::max(logits);
  double total = 0;
  for (double logit : logits) total += std::exp(logit - top);
  return top + std::log(total);
}

Wiring::Wiring(const ModelView& model)
    : model_(model),
      n_columns_(std::ssize(model.map.scaling.offset)),
      first_output_(model.classifies && model.weights.rows == 2),
      intercept_(model.intercept, model.intercept + model.weights.rows),
      readers_(n_columns_ + (model.map.lookups ? model.map.lookups->n_outputs : 0)),
      is_looked_up_(n_columns_) {
  if (first_output_ == 1) intercept_ = {0, intercept_[1] - intercept_[0]};
  Index first = 0;
  for (const auto& neurons : model.map.groups) {
    const ConstView all = model.weights.columns(first, neurons->count());
    first += all.cols;
    Matrix weights = copy_of(all.row_range(first_output_, all.rows - first_output_));
    if (first_output_ == 1) add_scaled(-1, all.row_range(0, 1), weights);
    const auto* warped = dynamic_cast<const WarpedNeurons*>(neurons.get());
    const Neurons& inner = warped ? warped->inner() : *neurons;
    Group group{warped, inner.n_inputs(), ProbeGroup::of(inner, weights)};
    for (Index j = 0; j < group.n_inputs; ++j) {
      if (!group.neurons->reads(j)) continue;
      readers_[group.column(j)].push_back({std::ssize(groups_), j});
      if (group.factor(j) != 0) readers_[group.other(j)].push_back({std::ssize(groups_), j});
    }
    groups_.push_back(std::move(group));
  }
  if (!model.map.lookups) return;
  for (const Codebook& book : model.map.lookups->codebooks) is_looked_up_[book.column] = true;
}

bool Wiring::reads(Index first, Index end) const {
  for (Index j = first; j < end; ++j) {
    if (is_looked_up_[j] || !readers_[j].empty()) return true;
  }
  return false;
}

Probe::Probe(const Wiring& wiring)
    : wiring_(wiring),
      inputs_(wiring.readers_.size()),
      looked_up_(inputs_.size() - wiring.n_columns_),
      are_lookups_stale_(!looked_up_.empty()) {
  for (Index j = 0; j < wiring.n_columns_; ++j) inputs_[j] = wiring.model_.map.scaling(j, 0);
  for (const Wiring::Group& wired : wiring.groups_) {
    groups_.push_back({wired.neurons->start(), std::vector<double>(wired.n_inputs), {}});
    wired.neurons->update({}, groups_.back().state);
  }
  for (const auto& readers : wiring.readers_) {
    for (const auto& [group, input] : readers) groups_[group].stale.push_back(input);
  }
}

bool Probe::set(Index column, double value) {
  if (!set_input(column, wiring_.model_.map.scaling(column, value))) return false;
  are_lookups_stale_ |= wiring_.is_looked_up_[column];
  return true;
}

bool Probe::set_input(Index input, double value) {
  if (std::exchange(inputs_[input], value) == value) return false;
  for (const Wiring::Reader& reader : wiring_.readers_[input]) {
    groups_[reader.group].stale.push_back(reader.input);
  }
  return true;
}

void Probe::look_up() {
  const Index n_columns = wiring_.n_columns_, count = std::ssize(looked_up_);
  wiring_.model_.map.lookups->fill({inputs_.data(), n_columns, 1, n_columns},
                                   {looked_up_.data(), count, 1, count});
  for (Index k = 0; k < count; ++k) set_input(n_columns + k, looked_up_[k]);
}

void Probe::update(const Wiring::Group& wired, Group& group) {
  changes_.clear();
  for (Index j : group.stale) {
    double value = inputs_[wired.column(j)] - wired.factor(j) * inputs_[wired.other(j)];
    if (wired.warped) value = wired.warped->warp().at(j, value);
    if (value != group.seen[j]) changes_.push_back({j, std::exchange(group.seen[j], value), value});
  }
  group.stale.clear();
  if (!changes_.empty()) wired.neurons->update(changes_, group.state);
}

std::span<const double> Probe::outputs() {
  if (std::exchange(are_lookups_stale_, false)) look_up();
  outputs_ = wiring_.intercept_;
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    update(wiring_.groups_[g], groups_[g]);
    const std::vector<double>& own = groups_[g].state.outputs;
    for (std::size_t k = 0; k < own.size(); ++k) outputs_[wiring_.first_output_ + k] += own[k];
  }
  const Index count = std::ssize(outputs_);
  respond(wiring_.model_.responses, {outputs_.data(), count, 1, count});
  return outputs_;
}

}  // namespace fastelm::guided
