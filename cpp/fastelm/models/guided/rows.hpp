// The training rows in an order and form that depend on their contents alone.
#pragma once

#include "fastelm/linalg/dense.hpp"
#include "fastelm/models/guided/random.hpp"
#include "fastelm/models/guided/response.hpp"
#include "fastelm/models/guided/table.hpp"
#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided {

struct Row {
  Index source;   // in X
  double weight;  // without that of its class
  double recurrences = 0;
};

struct DistinctRows {
  std::vector<Row> rows;
  std::uint64_t fingerprint = 0;  // a hash of them all, which only one who has them can compute
};

// The distinct rows of positive weight, shuffled by a hash of their cells' ranks. Copies become one
// row with their weights summed, so a weight of 2 equals a repeated row. The order of the rows in
// X, the units of the columns and the rounding of the cells are no matter.
DistinctRows distinct_rows(Team& team, const Table& table, Random random);

// The fit makes thousands of choices between close rivals, and one that falls the other way changes
// all that follow. So it sees numbers of unit spread to three decimals only, which a change in the
// later digits of the data seldom reaches.
inline double coarse(double value) {
  using namespace tuning::rows;
  return std::floor(value * kCoarseSteps + kNearlyHalf) / kCoarseSteps;
}

// What the members are fitted to, with a column for each row: indicators of the classes, or targets
// of mean 0 and variance 1. A numeric target is offset + spread * value.
struct StandardTargets {
  FloatMatrix values;
  std::vector<float> weights;  // with the classes' weights, and of mean 1
  std::vector<double> offset, spread;

  // For each numeric target, once its scale is chosen: the way from an output to the mean, in the
  // user's units and in those of `values`.
  std::vector<Response> responses = {}, standard_responses = {};
  // Under a soft response, `values` and `weights` are those of a least-squares problem that stands
  // in for its loss. These are then the targets and their weights, and are otherwise empty.
  FloatMatrix plain_values = {};
  std::vector<float> plain_weights = {};

  ConstFloats observed() const { return plain_weights.empty() ? values : plain_values; }
  std::span<const float> observed_weights() const {
    return plain_weights.empty() ? weights : plain_weights;
  }
};

StandardTargets standard_targets(const Table& table, std::span<const Row> rows);

}  // namespace fastelm::guided
