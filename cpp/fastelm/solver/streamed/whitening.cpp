#include "fastelm/solver/streamed/whitening.hpp"

#include "fastelm/evidence/summary.hpp"
#include "fastelm/linalg/qr.hpp"
#include "fastelm/simd/hash.hpp"
#include "fastelm/solver/probes.hpp"
#include "fastelm/solver/streamed/prefixes.hpp"
#include "fastelm/solver/streamed/thresholds.hpp"

namespace fastelm::solver::streamed {
namespace {

// The pilot factors a quarter of the neurons, at 1/64 of the cost of all.
Index pilot_width(Index n_neurons) {
  return std::min(n_neurons, std::max<Index>(n_neurons / 4, 256));
}

// The condition number grows about as a power of the width, so its growth over the last three
// quarters of the pilot's neurons is carried on to all of them.
double expected_condition(Team& team, ConstView pilot_gram, double alpha, Index n_neurons) {
  const Index width = pilot_gram.rows;
  Matrix r = copy_of(team, pilot_gram), images = probes(width, 8);
  double trace = 0;
  for (Index j = 0; j < width; ++j) {
    trace += r(j, j);
    scale(images.row_range(j, 1), std::sqrt(r(j, j)));
    r(j, j) = r(j, j) == 0 ? 1 : r(j, j) + alpha;  // a neuron that is always zero does no harm
  }
  const double most = std::sqrt(trace * double(n_neurons) / double(width) / alpha);
  if (cholesky(team, r) < width) return most;
  solve_triangular(team, Side::Left, r, Op::T, images);
  const double condition = probed_norm(images);
  const double growth = condition / probed_norm(images.row_range(0, ceil_div(width, 4)));
  return std::min(most, condition * std::pow(growth, std::log2(double(n_neurons) / width) / 2));
}

}  // namespace

Index pilot_rows(Index n_neurons) { return 2 * pilot_width(n_neurons) + 256; }

Pilot run_pilot(Team& team, const Examples& examples, bool intercept,
                std::span<const double> alphas, double total_weight) {
  const Indices rows = examples.rows();
  if (rows.empty()) throw std::invalid_argument("every row has a weight of zero");
  Matrix columns(examples.length(), std::ssize(rows));
  team.for_blocks(columns.cols, kBlockRows, [&](Index first, Index count) {
    examples.clean(rows.subspan(first, count), columns.columns(first, count));
  });
  std::vector<double> weights;
  for (Index row : rows) weights.push_back(examples.weight(row));
  Summary summary = summarise(team, columns, weights, examples.n_neurons(), fastelm::Form::kNone);

  const View narrow = columns.row_range(0, pilot_width(examples.n_neurons()));
  for (Index i = 0; i < narrow.cols; ++i) {
    if (intercept) add_scaled(-1, summary.mean.row_range(0, narrow.rows), narrow.columns(i, 1));
    scale(narrow.columns(i, 1), std::sqrt(weights[i] / summary.weight * total_weight));
  }
  const Matrix pilot_gram = gram(team, narrow, Op::N);
  Pilot pilot{std::move(summary.mean), {}};
  for (double alpha : alphas) {
    const double condition = expected_condition(team, pilot_gram, alpha, examples.n_neurons());
    pilot.promising.push_back(condition < kPromisingCondition);
  }
  return pilot;
}

Index sketch_rows(Index n_neurons) {
  return kSketchCopies * ceil_div(Index(kSketchRowsPerNeuron * n_neurons) + 64, kSketchCopies);
}

void add_to_sketch(Team& team, const Examples& examples, ConstView origin, Index first_row,
                   View sketch) {
  if (sketch.rows != examples.n_neurons() || sketch.cols != sketch_rows(sketch.rows) ||
      origin.rows != examples.length()) {
    throw std::invalid_argument("the sketch and the rows differ in their neurons");
  }
  // Each copy of a row goes to its own part of the sketch, so no two of them can cancel.
  const Index part = sketch.cols / kSketchCopies, n_rows = std::ssize(examples.rows());
  const double gain = 1 / std::sqrt(double(kSketchCopies));
  Matrix columns(examples.length() + 1, std::min(kLoadedRows / 4, n_rows));
  for (Index first = 0; first < n_rows; first += columns.cols) {
    const Indices rows = examples.rows().subspan(first, std::min(columns.cols, n_rows - first));
    load_rows(team, examples, rows, origin, columns.columns(0, std::ssize(rows)));
    team.for_blocks(sketch.rows, 1024, [&](Index j, Index count) {
      for (Index i = 0; i < std::ssize(rows); ++i) {
        for (Index copy = 0; copy < kSketchCopies; ++copy) {
          const std::uint64_t lot = simd::mix(copy, (first_row + rows[i]) * kSketchCopies + copy);
          add_scaled(lot & 1 ? gain : -gain, columns.block(j, i, count, 1),
                     sketch.block(j, copy * part + Index((lot >> 1) % part), count, 1));
        }
      }
    });
  }
}

Matrix whitener(Team& team, ConstView sketch, Index n_rows, double alpha) {
  const Index width = sketch.rows;
  const double largest = max_abs(sketch);
  if (!(largest * largest < kMostSquares && largest * largest > 1 / kMostSquares)) return {};
  const std::vector<double> norms = prefix_norms(width, [&](ConstView v) {
    return product(team, sketch, Op::N, product(team, sketch, Op::T, v));
  });
  const double cutoff = double(std::max(n_rows, width)) * kEpsilon * norms[width];
  Matrix r = zeros(team, width, width);
  add_to_diagonal(r, std::max(std::sqrt(alpha), cutoff / kCutoffPerRidge));
  const Index step = ceil_div(sketch.cols, ceil_div(sketch.cols, kLoadedRows));
  for (Index first = 0; first < sketch.cols; first += step) {
    Matrix rows = transposed(team, sketch.columns(first, std::min(step, sketch.cols - first)));
    absorb_rows(team, r, rows);
  }
  return r;
}

// A slab X of rows of R0^-1 is zero to the left of its first, and adds X'X to the trailing block.
// Solving X R0 = I keeps X R0 near I, on which the ridge's accuracy depends.
void whiten_identity(Team& team, ConstView whitener, Packed out) {
  const Index width = whitener.rows;
  if (out.order != width) throw std::invalid_argument("two triangles differ in order");
  Matrix sum = zeros(team, width, width);
  for (Index first = 0; first < width; first += kSlab) {
    const Index rest = width - first;
    Matrix slab = zeros(team, std::min(kSlab, rest), rest);
    add_to_diagonal(slab, 1);
    solve_triangular(team, Side::Right, whitener.block(first, first, rest, rest), Op::N, slab);
    rank_update(team, 1, slab, Op::T, 1, sum.block(first, first, rest, rest));
  }
  for (Index j = 0; j < width; ++j) copy(sum.block(0, j, j + 1, 1), out.column(j));
}

}  // namespace fastelm::solver::streamed
