#include "fastelm/solver/streamed/whitening.hpp"

#include <cmath>

#include "fastelm/evidence/sketch.hpp"
#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/probes.hpp"
#include "fastelm/solver/streamed/prefixes.hpp"

namespace fastelm::solver {
namespace {

// How many of the rows of `r` leave the later neurons short enough beside the ridge. What the first
// k leave of a neuron is the rest of its column in `r`, and its part of the sketch's `remainder`.
Index rows_needed(ConstView r, ConstView remainder, double ridge) {
  const Index n_later = r.cols - r.rows;
  double left = sum_squares(remainder.columns(r.rows, n_later));
  // The sketch has lost a row to each of the whitener's, so a remainder looks shorter than it is.
  const auto true_squares = [&](Index k) {
    return left * remainder.rows / double(remainder.rows - k);
  };
  const double allowed =
      std::max(double(n_later) * std::pow(tuning::kMostRemainderPerRidge * ridge, 2),
               tuning::kSlightGain * true_squares(r.rows));
  Index k = r.rows;
  for (Index step; (step = std::min(tuning::kWhitenerStep, k - 1)) > 0; k -= step) {
    left += sum_squares(r.block(k - step, r.rows, step, n_later));
    if (true_squares(k - step) > allowed) break;
  }
  return k;
}

// A pivot is what the earlier neurons leave of one. H is of low rank if most of the last few among
// its first neurons have pivots well under the cutoff.
bool is_of_low_rank(Team& team, ConstView sketch, double cutoff) {
  const Index width = std::min(sketch.cols, ceil_div(sketch.rows, tuning::kNeuronsPerWhitenerRow));
  const Matrix r = Qr(team, transposed(team, sketch.row_range(0, width))).r;
  const Index first = width - ceil_div(width, 8);
  Index idle = 0;
  for (Index j = first; j < width; ++j) idle += std::abs(r(j, j)) < tuning::kIdlePivot * cutoff;
  return 4 * idle > 3 * (width - first);
}

}  // namespace

void size_pilot(SummaryPass& pass, Index n_neurons) {
  pass.width = std::min(n_neurons, std::max(n_neurons / 4, tuning::kLeastPilotWidth));
  pass.size = 2 * pass.width + tuning::kLeastPilotWidth;
}

// The condition number grows about as a power of the width, so its growth over the last three
// quarters of the pilot's neurons is carried on to all of them.
bool looks_well_conditioned(Team& team, const Summary& pilot, const Shape& shape, double alpha) {
  const Index width = pilot.moments.rows;
  const double wider = double(shape.n_neurons) / double(width);
  alpha /= double(shape.n_rows);  // the pilot stands for one row
  Matrix r = copy_of(team, pilot.moments), images = probes(width);
  double trace = 0;
  for (Index j = 0; j < width; ++j) {
    trace += r(j, j);
    scale(images.row_range(j, 1), std::sqrt(r(j, j)));
    r(j, j) = r(j, j) == 0 ? 1 : r(j, j) + alpha;  // a neuron that is always zero does no harm
  }
  if (std::sqrt(trace * wider / alpha) < tuning::kPromisingCondition) return true;
  if (cholesky(team, r) < width) return false;
  solve_triangular(team, Side::Left, r, Op::T, images);
  const double condition = probed_norm(images);
  const double growth = condition / probed_norm(images.row_range(0, ceil_div(width, 4)));
  return condition * std::pow(growth, std::log2(wider) / 2) < tuning::kPromisingCondition;
}

Index sketch_rows_for(Index depth, Index n_neurons) {
  const double ratio = depth < n_neurons ? tuning::kPartSketchRatio : tuning::kFullSketchRatio;
  return sketch_size(Index(ratio * double(depth)) + tuning::kSpareSketchRows);
}

Whitening whitening_from(Team& team, const Summary& summary, ConstView origin, const Shape& shape,
                         double alpha, Index depth, bool stops_at_low_rank) {
  constexpr std::string_view kOutOfRange = "the squares of H are out of range";
  const ConstView sketch = summary.moments;
  const Index width = sketch.rows;
  if (!tolerance::is_safe_square(std::pow(max_abs(sketch), 2))) return {{}, kOutOfRange};
  const std::vector<double> norms = prefix_norms(width, [&](ConstView v) {
    return product(team, sketch, Op::N, product(team, sketch, Op::T, v));
  });
  // The cutoff also follows the means of H, which a sketch about the origin does not show.
  const double means = std::sqrt(summary.weight * sum_squares(origin.row_range(0, width)));
  const double cutoff =
      cutoff_of(shape.most_training_rows(), width, std::hypot(norms[width], means));
  const double ridge = std::max(std::sqrt(alpha), cutoff / tolerance::kCutoffPerRidge);
  if (!std::isfinite(ridge)) return {{}, kOutOfRange};

  if (stops_at_low_rank && ridge > std::sqrt(alpha) && is_of_low_rank(team, sketch, cutoff)) {
    return {{}, "H is of low rank"};
  }
  Matrix r = zeros(team, depth, width), remainder = transposed(team, sketch);
  add_to_diagonal(r, ridge);
  absorb_rows(team, r, remainder);
  if (depth == width) return {std::move(r), "found a whitener from all the neurons"};
  return {copy_of(team, r.row_range(0, rows_needed(r, remainder, ridge))),
          "found a whitener from the first neurons"};
}

// A slab X of rows of R0^-1 is zero to the left of its first, and adds X'X to the trailing block.
// Solving X R0 = I keeps X R0 near I, on which the ridge's accuracy depends.
Matrix whitened_identity(Team& team, ConstView whitener) {
  const Index depth = whitener.rows, width = whitener.cols;
  Matrix sum = upper_zeros(team, width, width);
  for (Index j = depth; j < width; ++j) sum(j, j) = 1;
  for (Index first = 0; first < depth; first += tuning::kSlab) {
    const Index inner = depth - first, rest = width - first;
    Matrix slab = zeros(team, std::min(tuning::kSlab, inner), rest);
    const View head = slab.columns(0, inner);
    add_to_diagonal(head, 1);
    solve_triangular(team, Side::Right, whitener.block(first, first, inner, inner), Op::N, head);
    multiply(team, -1, head, Op::N, whitener.block(first, depth, inner, rest - inner), Op::N, 0,
             slab.columns(inner, rest - inner));
    rank_update(team, 1, slab, Op::T, 1, sum.block(first, first, rest, rest));
  }
  return sum;
}

}  // namespace fastelm::solver
