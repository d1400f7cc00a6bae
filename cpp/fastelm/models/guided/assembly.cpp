#include "fastelm/models/guided/assembly.hpp"

#include "fastelm/models/guided/members/likelihood.hpp"
#include "fastelm/models/guided/targets/bounds.hpp"

namespace fastelm::guided {
namespace {

Matrix column_of(std::span<const double> values) {
  const Index n = std::ssize(values);
  return copy_of({values.data(), n, 1, n});
}

// Whole outputs have an offset too.
Matrix users_outputs(const Table& table, const StandardTargets& targets, ConstView fitted) {
  Matrix outputs = in_users_terms(table, targets, fitted);
  for (Index i = 0; i < outputs.cols && table.targets.values; ++i) {
    for (Index k = 0; k < outputs.rows; ++k) outputs(k, i) += targets.offset[k];
  }
  return outputs;
}

Model model_of(const Table& table, const StandardTargets& targets, std::vector<Term> terms,
               ConstView fitted_intercept) {
  Model model =
      sum_of(table.x.n_columns, std::move(terms), users_outputs(table, targets, fitted_intercept));
  model.responses = targets.responses;
  return model;
}

Model blended_model(const Data& data, const Ensemble& ensemble,
                    const std::function<std::vector<Term>(const Member&)>& terms_of) {
  const std::vector<Member>& members = ensemble.members;
  const Blend& blended = ensemble.blend;
  const StandardTargets& targets = data.splits[0].targets;
  std::vector<std::vector<Term>> of_members(members.size());
  data.team.parallel_for(std::ssize(members), [&](Index m) {
    if (blended.factors[m] > 0) of_members[m] = terms_of(members[m]);
  });
  Matrix intercept = column_of(blended.intercept);
  std::vector<Term> terms;
  for (Index m = 0; m < std::ssize(members); ++m) {
    for (Term& term : of_members[m]) {
      const double factor = blended.factors[m] / double(of_members[m].size());
      add_scaled(factor, std::exchange(term.intercept, {}), intercept);
      scale(term.weights, factor);
      term.weights = in_users_terms(data.table, targets, term.weights);
      spell_out_inputs(data.table, term.warp);
      terms.push_back(std::move(term));
    }
  }
  return model_of(data.table, targets, std::move(terms), intercept);
}

}  // namespace

Matrix in_users_terms(const Table& table, const StandardTargets& targets, ConstView fitted) {
  Matrix result = Matrix::zeros(table.targets.n_outputs, fitted.cols);
  for (Index k = 0; k < table.targets.n_outputs; ++k) {
    const bool is_pair = fitted.rows < table.targets.n_outputs;
    const double factor = is_pair ? double(k) - 0.5 : targets.spread[k];
    add_scaled(factor, fitted.row_range(is_pair ? 0 : k, 1), result.row_range(k, 1));
  }
  return result;
}

std::vector<Trial> trials_of(const Data& data, const Ensemble& ensemble) {
  const auto& [n_outputs, labels, values] = data.table.targets;
  std::vector<Trial> trials;
  for (Index s = 0; s < data.n_splits(); ++s) {
    Trial trial{data.splits[s],
                blended_model(data, ensemble, [s](const Member& each) { return each.trial(s); }),
                {},
                {}};
    trial.model.lookups = data.lookups(s);
    const std::span<const Row> rows = trial.held_out();
    trial.outputs = users_outputs(data.table, trial.split.targets,
                                  blended_outputs(ensemble.blend, ensemble.members,
                                                  data.first_held_out(s), std::ssize(rows)));
    respond(trial.model.responses, trial.outputs);
    if (values) {
      trial.targets = Matrix(n_outputs, std::ssize(rows));
      for (Index i = 0; i < std::ssize(rows); ++i) {
        std::copy_n(values + rows[i].source * n_outputs, n_outputs, trial.targets.column(i));
      }
    }
    trials.push_back(std::move(trial));
  }
  return trials;
}

Model assemble(const Data& data, const Ensemble& ensemble) {
  if (std::ranges::max(ensemble.blend.factors) == 0)
    return constant_model(data.table, data.splits[0].rows);
  return blended_model(data, ensemble, [](const Member& each) { return each.finish(); });
}

Model constant_model(const Table& table, std::span<const Row> rows) {
  StandardTargets targets = standard_targets(table, rows);
  targets.responses = bounds_of(table, rows);
  return model_of(table, targets, {}, column_of(constant_outputs(targets, table.classifies())));
}

}  // namespace fastelm::guided
