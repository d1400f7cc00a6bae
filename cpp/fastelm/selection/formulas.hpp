// The common metrics, for many models and folds at once. They give scikit-learn's values, and
// greater is always better.
//
// A score has two steps. A tally sums over some rows of a fold: their hits, their errors, or their
// counts by class. The tallies of any blocks of a fold's rows add up to the fold's own, so a sweep
// may score its outputs as they arrive and keep none. Finishing turns that total into the score.
#pragma once

#include <optional>
#include <string_view>

#include "fastelm/runtime/team.hpp"

namespace fastelm::selection {

struct Formula {
  enum class Kind {
    kAccuracy,
    // Counting hits moves in steps of 1 / n, by the luck of the rows nearest the boundary. Here a
    // near miss and a narrow win both count about a half, which chooses more steadily.
    kSmoothedAccuracy,
    kLogLoss,
    kAreaUnderCurve,  // of two classes
    kPrecision,
    kRecall,
    kF1,
    kJaccard,
    kMatthews,
    kR2,
    kSquaredError,
    kRootSquaredError,
    kAbsoluteError,
  };
  // How a rate, such as the precision, is combined over the classes.
  enum class Average {
    kPositive,  // it is the positive class's own
    kMicro,     // the counts are pooled
    kMacro,     // alike over the classes that a fold has, or that are predicted in it
    kBalanced,  // alike over the classes that a fold has
    kWeighted,  // by each class's weight in the fold
  };

  Kind kind;
  Average average = Average::kPositive;
  Index positive = 1;

  // By scikit-learn's name. There is none if the metric has no formula here, or does not suit the
  // targets. Numbers have no classes.
  static std::optional<Formula> named(std::string_view name, Index n_classes, Index positive = 1);

  // The area under the curve ranks a fold's rows, so its tally needs them all at once.
  bool is_additive() const { return kind != Kind::kAreaUnderCurve; }
  bool takes_probabilities() const { return kind == Kind::kLogLoss; }
  bool takes_numbers() const { return kind >= Kind::kR2; }
};

// The targets of n held-out rows, fold after fold: either `labels`, or `numbers` and `units`.
struct Truth {
  Indices fold_sizes;
  Indices labels = {};     // from 0 to M - 1
  ConstView numbers = {};  // M x n
  // A power of two near each target's size, in which its squares neither overflow nor vanish.
  // Tallies add up only if they share these.
  std::span<const double> units = {};
  std::span<const double> weights = {};  // empty for ones

  Index n_rows() const { return labels.empty() ? numbers.cols : std::ssize(labels); }
};

// A tally for each formula, with a column for each model and fold, the folds changing fastest.
using Tallies = std::vector<Matrix>;

// `outputs` is M x (n x models), the rows changing fastest. The first of a row's largest outputs
// names its class.
Tallies tally(Team& team, std::span<const Formula> formulas, const Truth& truth, ConstView outputs);

// The same for outputs as the solver gives them (`solver::HeldOut`), which become a model's in the
// same pass: numbers are multiplied by their units, and tied classes are levelled (`level_ties`).
// Throws HiddenOverflow unless all are then finite.
Tallies settle_and_tally(Team& team, std::span<const Formula> formulas, const Truth& truth,
                         View outputs);

// The scores, folds x models, from the total tally and the truth of whole folds.
Matrix finish(const Formula& formula, const Truth& truth, ConstView total);

}  // namespace fastelm::selection
