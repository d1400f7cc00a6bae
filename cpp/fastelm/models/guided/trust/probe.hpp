// A model's outputs for one row whose cells change a few at a time. Importances and explanations
// both ask for thousands of those, and each costs a fraction of a prediction.
#pragma once

#include "fastelm/features/feature_map.hpp"
#include "fastelm/features/warp.hpp"
#include "fastelm/models/guided/response.hpp"
#include "fastelm/models/guided/trust/probe_groups.hpp"

namespace fastelm::guided {

// A whole model, fitted or loaded, whose arrays are borrowed.
struct ModelView {
  const FeatureMap& map;
  ConstView weights;  // n_outputs x all the neurons
  const double* intercept;
  std::span<const Response> responses;
  bool classifies;
};

// log(sum(exp(logits))), which does not overflow.
double log_sum_exp(std::span<const double> logits);

// What all the probes of one model share.
class Wiring {
 public:
  explicit Wiring(const ModelView& model);

  // Whether the outputs may depend on any of the columns of X from `first` to before `end`.
  bool reads(Index first, Index end) const;

 private:
  friend class Probe;

  struct Group {
    const WarpedNeurons* warped;  // or null, if the neurons see the inputs themselves
    Index n_inputs;               // of the inner neurons
    std::unique_ptr<const ProbeGroup> neurons;

    // What the neurons' input j is made of: inputs[column] - factor inputs[other].
    Index column(Index j) const { return warped ? warped->warp().columns[j] : j; }
    Index other(Index j) const {
      return factor(j) == 0 ? column(j) : warped->subtraction().others[j];
    }
    double factor(Index j) const {
      return warped && !warped->subtraction().factors.empty() ? warped->subtraction().factors[j]
                                                              : 0;
    }
  };
  struct Reader {
    Index group, input;
  };

  ModelView model_;
  Index n_columns_;
  // Of two classes' logits only the difference matters, so the first is left at zero.
  Index first_output_;
  std::vector<double> intercept_;
  std::vector<Group> groups_;
  std::vector<std::vector<Reader>> readers_;  // of each column, and then each lookup's output
  std::vector<bool> is_looked_up_;            // of each column
};

// Its row starts as all zeros. Changes take effect when the outputs are next asked for, so one that
// is undone before then costs nothing.
class Probe {
 public:
  explicit Probe(const Wiring& wiring);

  // Returns whether the cell has changed.
  bool set(Index column, double value);
  // The targets' means, or the classes' logits but for a common offset.
  std::span<const double> outputs();

 private:
  struct Group {
    ProbeGroup::State state;
    std::vector<double> seen;  // the inputs that the state is for
    std::vector<Index> stale;  // those that may differ by now, perhaps listed twice
  };

  bool set_input(Index input, double value);
  void look_up();
  void update(const Wiring::Group& wired, Group& group);

  const Wiring& wiring_;
  std::vector<double> inputs_, looked_up_, outputs_;
  std::vector<Group> groups_;
  std::vector<Change> changes_;
  bool are_lookups_stale_;
};

}  // namespace fastelm::guided
