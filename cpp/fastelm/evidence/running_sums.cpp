#include "fastelm/evidence/running_sums.hpp"

#include <cmath>
#include <stdexcept>
#include <string>

#include "fastelm/linalg/dense.hpp"

namespace fastelm {
namespace {

// Up to this many rows are added in place. That is over so soon that it need not be interruptible.
constexpr Index kRowsInPlace = 64;
// A batch is measured from the mean of about this many of its rows.
constexpr Index kOriginRows = 64;
// Squares between these two neither lose digits to underflow nor overflow in later steps.
constexpr double kLeastSquares = 1e-290, kMostSquares = 1e290;
// A removal may leave the sums invalid by this share of the rounding's scale. That is far above the
// rounding itself, and far below what one wrong row does.
constexpr double kSlack = 1e-10;
// Sums that have shrunk by more than this keep fewer than six digits.
constexpr double kMostShrinkage = 1e10;

void require(bool condition, const std::string& message) {
  if (!condition) throw std::invalid_argument(message);
}

void require_in_range(double squares) {
  if (squares < kMostSquares) return;
  throw std::invalid_argument(
      "the weighted squares of H or T overflow; scale the features, targets or weights");
}

// Of the columns [h; t; 1].
double total_squares(const RunningSums& sums) {
  double total = sums.scatter.weight;
  for (Index j = 0; j < sums.length(); ++j) total += sums.uncentred_squares(j);
  return total;
}

// Only the power of two is kept, so the record tells little of rows that have left.
void raise_to(double& most, double value) {
  if (value > most) most = std::ldexp(2.0, std::ilogb(value));
}

// Ends a step: moves the origin to the new mean, and notes the size of the sums.
void settle(RunningSums& sums) {
  for (Index j = 0; j < sums.length(); ++j) {
    const double mean = sums.mean(j);
    sums.scatter.mean(j, 0) -= mean - std::exchange(sums.origin(j, 0), mean);
    raise_to(sums.most_squares(j, 0), sums.scatter.moments(j, j));
  }
  raise_to(sums.most_weight, sums.scatter.weight);
  ++sums.n_steps;
}

// Rows of this weight were summed about another origin. Seen from the present one, their squares
// are larger, and so is their rounding.
void note_earlier_origin(RunningSums& sums, ConstView origin, double weight) {
  for (Index j = 0; j < origin.rows; ++j) {
    const double distance = sums.origin(j, 0) - origin(j, 0);
    raise_to(sums.most_squares(j, 0), weight * distance * distance);
  }
}

Matrix padded(ConstView column, Index length) {
  Matrix result = Matrix::zeros(length, 1);
  copy(column, result.row_range(0, column.rows));
  return result;
}

// A copy whose further targets are zero.
RunningSums widened(Team& team, const RunningSums& sums, Index length) {
  const Summary& old = sums.scatter;
  Summary scatter{Form::kScatter, old.weight, padded(old.mean, length),
                  upper_storage(length, length)};
  copy_upper(team, old.moments, scatter.moments.leading(sums.length()));
  fill(scatter.moments.columns(sums.length(), length - sums.length()), 0);
  return {sums.n_neurons,     sums.n_rows,
          sums.n_steps,       padded(sums.origin, length),
          std::move(scatter), padded(sums.most_squares, length),
          sums.most_weight};
}

std::vector<Index> weighted_rows(const RowSource& source, Index n_rows) {
  std::vector<Index> rows;
  rows.reserve(n_rows);
  for (Index row = 0; row < n_rows; ++row) {
    if (source.weight(row) > 0) rows.push_back(row);
  }
  return rows;
}

std::vector<double> weights_of(const RowSource& source, Indices rows) {
  std::vector<double> weights;
  for (Index row : rows) weights.push_back(source.weight(row));
  return weights;
}

// The mean of the heaviest row and some others. It is exact for a constant column.
Matrix near_mean(Team& team, const RowSource& source, Indices rows) {
  std::vector<Index> some{std::ranges::max(rows, {}, [&](Index i) { return source.weight(i); })};
  const Index step = ceil_div(std::ssize(rows), kOriginRows);
  for (Index i = 0; i < std::ssize(rows); i += step) some.push_back(rows[i]);
  Matrix columns(source.length(), std::ssize(some));
  source.load(some, columns);
  return summarise(team, columns, weights_of(source, some), source.n_neurons(), Form::kNone).mean;
}

RunningSums sums_of(Team& team, const RowSource& source, Indices rows) {
  const Matrix origin = near_mean(team, source, rows);
  RunningSums sums{source.n_neurons(),
                   std::ssize(rows),
                   0,
                   copy_of(origin),
                   scatter_from(team, source, rows, origin),
                   Matrix::zeros(source.length(), 1)};
  require_in_range(total_squares(sums));
  settle(sums);
  note_earlier_origin(sums, origin, sums.most_weight);
  return sums;
}

// `part` is a temporary, so an interruption spoils nothing that is kept.
RunningSums joined(Team& team, RunningSums part, const RunningSums& other) {
  if (other.n_rows == 0) return part;
  if (other.length() < part.length()) {
    const RunningSums wider = widened(team, other, part.length());
    return joined(team, std::move(part), wider);
  }
  if (part.length() < other.length()) part = widened(team, part, other.length());
  const Matrix own_origin = std::exchange(part.origin, copy_of(other.origin));
  const double own_weight = part.most_weight;
  for (Index j = 0; j < part.length(); ++j) {
    part.scatter.mean(j, 0) += own_origin(j, 0) - other.origin(j, 0);
    part.most_squares(j, 0) = std::max(part.most_squares(j, 0), other.most_squares(j, 0));
  }
  part.most_weight = std::max(own_weight, other.most_weight);
  part.n_rows += other.n_rows;
  part.n_steps += other.n_steps - 1;
  absorb(team, part.scatter, other.scatter);
  require_in_range(total_squares(part));
  settle(part);
  note_earlier_origin(part, own_origin, own_weight);
  note_earlier_origin(part, other.origin, other.most_weight);
  return part;
}

bool fits_in_place(const RunningSums& sums, Index length, Index n_rows) {
  return n_rows <= kRowsInPlace && length == sums.length();
}

void add_in_place(Team& team, RunningSums& sums, const RowSource& source, Indices rows) {
  const std::vector<double> weights = weights_of(source, rows);
  const Matrix origin = copy_of(sums.origin);
  const double earlier_weight = sums.most_weight;
  const Index count = std::ssize(rows);
  Matrix block(sums.length(), count + 1);
  source.load(rows, block.columns(0, count));
  double squares = total_squares(sums);
  for (Index i = 0; i < count; ++i) {
    squares += weights[i] * (1 + column_squares(block, i));
    add_scaled(-1, origin, block.columns(i, 1));
  }
  require_in_range(squares);
  Team uninterrupted(team.threads());
  absorb_block(uninterrupted, sums.scatter, block, weights, true);
  sums.n_rows += count;
  settle(sums);
  note_earlier_origin(sums, origin, earlier_weight);
}

RunningSums negated(Team& team, RunningSums sums) {
  sums.n_rows *= -1;
  sums.scatter.weight *= -1;
  for_upper_columns(team, sums.scatter.moments, [](Index, View column) { scale(column, -1); });
  return sums;
}

// Whether the means and the scatter of `other` are those of `sums`, but for rounding.
bool agree(const RunningSums& sums, const RunningSums& other) {
  std::vector<double> roots;
  for (Index j = 0; j < sums.length(); ++j) {
    roots.push_back(std::sqrt(kSlack * sums.rounding_scale(j)));
    const double distance = std::abs(sums.mean(j) - other.mean(j));
    if (std::sqrt(sums.scatter.weight) * distance > roots[j]) return false;
    for (Index i = 0; i <= j; ++i) {
      const double difference = sums.scatter.moments(i, j) - other.scatter.moments(i, j);
      if (std::abs(difference) > roots[i] * roots[j]) return false;
    }
  }
  return true;
}

bool is_semidefinite(Team& team, const RunningSums& sums) {
  Matrix raised = upper_storage(sums.length(), sums.length());
  copy_upper(team, sums.scatter.moments, raised);
  for (Index j = 0; j < raised.rows; ++j) raised(j, j) += kSlack * sums.rounding_scale(j);
  return cholesky(team, raised) == raised.rows;
}

void require_same_neurons(const RunningSums& sums, Index n_neurons) {
  if (sums.n_rows == 0 || sums.n_neurons == n_neurons) return;
  throw std::invalid_argument("the evidence is of an H with " + std::to_string(sums.n_neurons) +
                              " columns, and cannot take one with " + std::to_string(n_neurons));
}

}  // namespace

double RunningSums::uncentred_squares(Index j) const {
  return scatter.moments(j, j) + scatter.weight * mean(j) * mean(j);
}

double RunningSums::rounding_scale(Index j) const {
  return std::sqrt(double(n_steps)) * most_squares(j, 0) +
         kEpsilon * most_weight * mean(j) * mean(j) + kLeastSquares;
}

bool RunningSums::is_swamped() const {
  const auto has_shrunk = [&](Index first, Index end, bool centred) {
    double most = 0, now = 0;
    for (Index j = first; j < end; ++j) {
      most += most_squares(j, 0);
      now += centred ? scatter.moments(j, j) : uncentred_squares(j);
    }
    return most > kMostShrinkage * now;
  };
  // A single row has no scatter, and nor have the targets of a single class.
  return has_shrunk(0, n_neurons, n_rows > 1) || has_shrunk(n_neurons, length(), false);
}

void add_rows(Team& team, RunningSums& sums, const RowSource& source, Index n_rows) {
  require_same_neurons(sums, source.n_neurons());
  const std::vector<Index> rows = weighted_rows(source, n_rows);
  if (rows.empty()) {
    if (sums.n_rows > 0 && source.length() > sums.length()) {
      sums = widened(team, sums, source.length());
    }
  } else if (fits_in_place(sums, source.length(), std::ssize(rows))) {
    add_in_place(team, sums, source, rows);
  } else {
    sums = joined(team, sums_of(team, source, rows), sums);
  }
}

void remove_rows(Team& team, RunningSums& sums, const RowSource& source, Index n_rows) {
  require_same_neurons(sums, source.n_neurons());
  const std::vector<Index> rows = weighted_rows(source, n_rows);
  if (rows.empty()) return;
  const auto require_held = [](bool condition, const std::string& fault) {
    require(condition, "these rows cannot be removed: " + fault +
                           "; remove only rows that were added, with the same H, T and weights");
  };
  require_held(std::ssize(rows) <= sums.n_rows, "they are " + std::to_string(rows.size()) +
                                                    ", and the evidence has " +
                                                    std::to_string(sums.n_rows));
  RunningSums part = sums_of(team, source, rows);
  const double weight_left = sums.scatter.weight - part.scatter.weight;
  const double least_weight = kSlack * std::sqrt(double(sums.n_steps)) * sums.most_weight;
  require_held(weight_left >= -least_weight, "they have more weight than the evidence has");
  if (part.n_rows == sums.n_rows) {
    if (part.length() < sums.length()) part = widened(team, part, sums.length());
    require_held(weight_left <= least_weight && part.length() == sums.length() && agree(sums, part),
                 "they would leave no rows, but their sums are not those of the evidence");
    sums = {};
    return;
  }
  require_held(weight_left > least_weight, "the other rows would have no weight above rounding");
  RunningSums rest = joined(team, negated(team, std::move(part)), sums);
  require_held(is_semidefinite(team, rest), "no rows could have the sums that would be left");
  sums = std::move(rest);
}

void add_sums(Team& team, RunningSums& sums, const RunningSums& other) {
  if (other.n_rows == 0) return;
  require_same_neurons(sums, other.n_neurons);
  sums = joined(team, widened(team, other, std::max(sums.length(), other.length())), sums);
}

double change_bytes(const RunningSums& sums, Index length, Index n_rows, bool removes,
                    int threads) {
  if (!removes && fits_in_place(sums, length, n_rows)) return 0;
  const bool widens = sums.n_rows > 0 && length != sums.length();
  return (1 + (removes || widens)) * upper_bytes(std::max(length, sums.length())) +
         gram_workspace_bytes(length, n_rows, threads) + sizeof(Index) * double(n_rows);
}

double merge_bytes(const RunningSums& sums, const RunningSums& other) {
  const bool widens = sums.n_rows > 0 && sums.length() < other.length();
  return (1 + widens) * upper_bytes(std::max(sums.length(), other.length()));
}

}  // namespace fastelm
