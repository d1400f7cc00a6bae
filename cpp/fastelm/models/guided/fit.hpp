// The guided ELM behind AutoELMClassifier and AutoELMRegressor. docs/auto.md describes the method.
//
// Several small ELMs are fitted, whose random neurons are drawn where the data needs them, and are
// then added up. The result is one wide hidden layer with one linear readout:
//
//   const guided::Fitted fitted = guided::fit(team, {x, {.n_outputs = 1, .values = y}}, {});
//   const Matrix outputs = guided::predict(team, fitted.model, new_x);
#pragma once

#include "fastelm/models/guided/trust/errors.hpp"

namespace fastelm::guided {

struct Options {
  double effort = 1;  // time grows about in proportion to it
  std::uint64_t seed = 0;
  // Is told, on the calling thread, how many bytes more the fit is about to need, and may throw to
  // refuse them. It hears `fit_bytes` first, and then of what the data decides: the boxes that are
  // kept, and each doubling of radial centres.
  std::function<void(double bytes)> reserve = [](double) {};
};

// Outputs that ignore X, and the reason in words for the user.
struct ConstantOutputs {
  std::vector<Index> outputs;
  std::string_view reason;
};

struct Fitted {
  Model model;
  std::vector<double> importance;  // of each column of X; all zero if the model is a constant
  std::vector<ConstantOutputs> constants;
  Matrix background;  // the rows against which predictions are explained
  ErrorModel errors;  // if there is one numeric target
};

// The result depends on the seed and the set of weighted rows, but not on their order, on their
// units or on the number of threads.
Fitted fit(Team& team, const Table& table, const Options& options);

// The most that `fit` holds at once, but for the growth of which it tells `reserve` later.
double fit_bytes(const Table& table, double effort, int n_threads);

}  // namespace fastelm::guided
