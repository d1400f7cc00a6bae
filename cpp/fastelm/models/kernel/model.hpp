// Kernel ELM, as an ordinary ridge regression on whitened kernel neurons.
//
// With centres C, the model is k(x, C) A + c, and its penalty is alpha tr(A'K A) with K = k(C, C).
// Factor K = R'R and write B = R A. The model is then (k(x, C) R^-1) B + c under the penalty
// alpha |B|^2, which is fitted like any ELM's readout, with the same leave-one-out choice of alpha
// and the same calibration.
//
// If every distinct row is a centre, this is the exact A = (K + alpha / w)^-1 (T - c), and the
// whitened training rows are just the columns of R. Cost: N^3. With L centres it is Nystrom's
// approximation, and costs N L^2.
#pragma once

#include "fastelm/features/kernel.hpp"
#include "fastelm/models/elm/fit.hpp"
#include "fastelm/rows/scaler.hpp"

namespace fastelm::kernel {

struct TrainingSet {
  UserMatrix x;
  Targets targets;
  std::span<const double> weights;  // one for each row; a row of weight zero is never read
  // For an X that encodes a table: the user's column from which each of its columns was made, and
  // which of them indicate a category.
  Indices sources = {};
  std::span<const bool> indicators = {};
};

// What a fit is about to take on.
struct Demand {
  Index n_centres;
  bool exact;
  double bytes;  // about the most that it holds at once, beyond the training set
};

struct Settings {
  KernelKind kind = KernelKind::kRbf;
  std::optional<double> gamma = {};  // if missing, 1 / (d var(X)) of the scaled X
  Index degree = 3;
  double coef0 = 1;
  // One for all the outputs, or one for each numeric target. If empty, the one of least
  // leave-one-out error, which each numeric target chooses for itself.
  std::vector<double> alphas = {};
  std::optional<Index> most_centres = {};  // if missing, every distinct row
  bool fit_intercept = true;
  Scale scale = Scale::kStandard;
  Key seed = 0;  // draws the centres
  // Called before anything large is allocated. It may throw to refuse the fit.
  std::function<void(const Demand&)> approve = {};
};

struct Model {
  Scaler scaler;
  Kernel kernel;
  Matrix centres;        // d x L: scaled rows, without those that the others represent to rounding
  elm::Readout readout;  // A, c, the penalties in force, and for classes the link to probabilities
};

Model fit(Team& team, const TrainingSet& rows, const Settings& settings);

// The outputs k(x, C) A + c, M x rows.
Matrix predict(Team& team, const Model& model, const UserMatrix& x);

}  // namespace fastelm::kernel
