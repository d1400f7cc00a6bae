#include "fastelm/solver/held/leave_out/basis.hpp"

#include <cmath>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

using tuning::kCopyColumns, tuning::kPanelWidth;

// For each width, the length under which a neuron's part outside Q is omitted. The omission must be
// negligible at all the wider widths too.
std::vector<double> negligible_lengths(WidthSpan widths) {
  std::vector<double> lengths(widths.size());
  double least = std::numeric_limits<double>::infinity();
  for (Index s = std::ssize(widths) - 1; s >= 0; --s) {
    least = std::min(
        least, tolerance::kOmittedShare * widths[s].cutoff / std::sqrt(double(widths[s].size)));
    lengths[s] = least;
  }
  return lengths;
}

// The neurons of one block, before they are factored.
struct Neurons {
  Index first, count;
  double negligible;
};

// Householder QR that pivots within each block of neurons, and makes no reflector for a neuron that
// the earlier ones span. The reflectors of several blocks are joined into a panel, so that applying
// them to the neurons further on is one large product.
class RankRevealingQr {
 public:
  RankRevealingQr(Team& team, View h)
      : team_(team),
        h_(h),
        triangle_(std::min(h.rows, h.cols), std::min(h.rows, h.cols), Pages::kSmall) {
    panels_.reserve(h.cols / kPanelWidth + 2);  // no panel may move while it is being applied
  }

  // Factors consecutive blocks. That is mostly serial, so meanwhile a second task applies the last
  // full panel to the neurons further on.
  void factor(std::span<const Neurons> pending, std::vector<Block>& blocks) {
    const Index first = pending.front().first, end = pending.back().first + pending.back().count;
    const Reflectors* full = full_ ? &panels_.back() : nullptr;
    if (full) reflect(team_, *full, Op::T, h_.columns(first, end - first));
    team_.parallel_for(full ? 2 : 1, [&](Index task) {
      if (task == 1) return reflect(team_, *full, Op::T, h_.columns(end, h_.cols - end));
      for (const Neurons& neurons : pending) blocks.push_back(factor_block(neurons));
    });
    full_ = growing_ && (panels_.back().v.cols >= kPanelWidth || rank_ == h_.rows);
    growing_ = growing_ && !full_;
  }

  void finish(Basis& basis) {
    const Index outside = h_.rows - rank_;
    basis.complete = outside <= std::max(tuning::kOutsideShare * rank_, tuning::kFewOutside);
    if (basis.complete) {
      basis.complement = zeros(team_, h_.rows, outside);
      add_to_diagonal(basis.complement.row_range(rank_, outside), 1);
      for (Index p = std::ssize(panels_) - 1; p >= 0; --p) {
        reflect(team_, panels_[p], Op::N, basis.complement);
      }
    }
    form_q(team_, panels_, h_.columns(0, rank_));
    basis.q = Hidden::borrowed(h_.columns(0, rank_));
    triangle_.rows = triangle_.cols = rank_;
    basis.triangle = std::move(triangle_);
    if (rank_ > 0) basis.first_length = std::abs(basis.triangle(0, 0));
  }

 private:
  Block factor_block(const Neurons& neurons) {
    const View block = h_.columns(neurons.first, neurons.count);
    if (growing_) reflect(team_, panels_.back(), Op::T, block);
    const Index old_rank = rank_;
    Matrix known = copy_of(team_, block.row_range(0, old_rank));
    const View remainder = block.row_range(old_rank, h_.rows - old_rank);
    Matrix fresh = add_directions(remainder, known, neurons.negligible);
    const Index added = fresh.rows;
    Block result{neurons.first + neurons.count, Matrix(rank_, neurons.count - added)};
    const auto write = [&](Index from, View c) {
      team_.for_blocks(c.cols, kCopyColumns, [&](Index j, Index n) {
        copy(known.columns(from + j, n), c.block(0, j, old_rank, n));
        copy(fresh.columns(from + j, n), c.block(old_rank, j, added, n));
      });
    };
    write(0, triangle_.block(0, old_rank, rank_, added));
    write(added, result.dependent);
    return result;
  }

  // Returns the coordinates of `remainder` along the directions that it adds. Pivoting reorders
  // the neurons within the block, in `known` too, which changes no width's answer.
  Matrix add_directions(View remainder, View known, double negligible) {
    const Index count = remainder.cols;
    const double total = negligible * std::sqrt(double(count));
    if (sum_squares(remainder) <= total * total) return Matrix(0, count);

    Matrix saved = copy_of(team_, remainder);
    Matrix triangle;
    if (remainder.rows >= count) {
      triangle = Matrix::zeros(count, count);
      Reflectors trial = factor_panel(team_, place(saved), triangle);
      bool independent = true;
      for (Index j = 0; j < count; ++j)
        independent &= std::abs(triangle(j, j)) > tolerance::kUnpivotedMargin * negligible;
      if (independent) {
        keep(std::move(trial));
        return triangle;
      }
    } else {
      triangle = copy_of(saved);
    }
    const Pivots pivots = pivoted_qr(team_, triangle, count, total, total);
    const Index added = pivots.count;
    permute_columns(known, pivots.order);
    permute_columns(saved, pivots.order);
    Matrix fresh = Matrix::zeros(added, count);
    if (added == 0) return fresh;
    Reflectors chosen = factor_panel(team_, place(saved.columns(0, added)), fresh.leading(added));
    const View others = saved.columns(added, count - added);
    reflect(team_, chosen, Op::T, others);
    copy(others.row_range(0, added), fresh.columns(added, others.cols));
    keep(std::move(chosen));
    return fresh;
  }

  // Copies columns to where their reflectors will be stored: beside the earlier reflectors, over
  // neurons that are already factored.
  View place(ConstView columns) {
    fill(h_.block(0, rank_, rank_, columns.cols), 0);
    const View target = h_.block(rank_, rank_, columns.rows, columns.cols);
    team_.for_blocks(columns.cols, kCopyColumns,
                     [&](Index j, Index n) { copy(columns.columns(j, n), target.columns(j, n)); });
    return target;
  }

  void keep(Reflectors added) {
    added.first = rank_;
    rank_ += added.v.cols;
    if (growing_) {
      join(team_, panels_.back(), added);
    } else {
      panels_.push_back(std::move(added));
    }
    growing_ = true;
  }

  Team& team_;
  View h_;
  Matrix triangle_;  // room for any rank; only its upper triangle is ever touched
  Index rank_ = 0;
  std::vector<Reflectors> panels_;
  // The last panel is growing while more reflectors may join it, and then full until the next call
  // of `factor`. In both states it has not yet been applied to the neurons that remain.
  bool growing_ = false, full_ = false;
};

// Rounding moves each entry of the Gram matrix by about eps |h_i| |h_j|, and so moves Q'Q by
// eps |D R^-1|_F^2, where D holds the columns' lengths.
double orthogonality_loss(Team& team, ConstView r) {
  Matrix image = probes(r.rows);
  team.for_blocks(r.rows, tuning::kRowsPerTask, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      scale(image.row_range(j, 1), std::sqrt(sum_squares(r.block(0, j, j + 1, 1))));
    }
  });
  solve_triangular(team, Side::Left, r, Op::T, image);
  return kEpsilon * std::pow(probed_norm(image), 2);
}

// Widens R'R = H'H + alpha I to `size` columns. False if that is not positive definite.
bool extend_factor(Team& team, const Problem& problem, Index size, Matrix& r) {
  const Index old = r.cols, added = size - old;
  const ConstView h_old = problem.h.columns(0, old), h_added = problem.h.columns(old, added);
  Matrix wider = zeros(team, size, size);
  const View r12 = wider.block(0, old, old, added), r22 = wider.block(old, old, added, added);
  copy_upper(team, r, wider.leading(old));
  const Index first_ridged = std::min(size, std::max<Index>(old, problem.intercept));
  add_to_diagonal(wider.block(first_ridged, first_ridged, size - first_ridged, size - first_ridged),
                  problem.alpha);
  if (problem.gram.cols >= size) {
    add_scaled(1, problem.gram.block(0, old, size, added), wider.columns(old, added));
  } else {
    multiply(team, 1, h_old, Op::T, h_added, Op::N, 0, r12);
    rank_update(team, 1, h_added, Op::T, 1, r22);
  }
  solve_triangular(team, Side::Left, r, Op::T, r12);
  rank_update(team, -1, r12, Op::T, 1, r22);
  r = std::move(wider);
  return cholesky(team, r22) == added;
}

}  // namespace

Matrix Basis::defect(Team& team, ConstView c) const {
  Matrix result = copy_of(c);
  solve_triangular(team, Side::Left, triangle, Op::N, result);
  fill(result.row_range(0, intercept), 0);
  solve_triangular(team, Side::Left, triangle, Op::T, result);
  multiply(team, 1, q, Op::T, product(team, q, Op::N, c), Op::N, alpha, result);
  add_scaled(-1, c, result);
  return result;
}

Matrix Basis::neurons_as_rows(Index first, Index end, Index cols) const {
  const Index before = first > 0 ? blocks[first - 1].end : 0;
  Matrix rows = Matrix::zeros(blocks[end - 1].end - before, cols);
  for (Index s = first; s < end; ++s) {
    const ConstView c = blocks[s].dependent;
    const Index added = c.rows - (s > 0 ? blocks[s - 1].rank() : 0);
    const Index place = blocks[s].end - c.cols - before;
    transpose(triangle.block(0, c.rows - added, c.rows, added),
              rows.block(place - added, 0, added, c.rows));
    transpose(c, rows.block(place, 0, c.cols, c.rows));
  }
  return rows;
}

Index Basis::block_at(Index size) const {
  return std::ranges::lower_bound(blocks, size, {}, &Block::end) - blocks.begin();
}

Basis householder_basis(Team& team, View h, WidthSpan widths) {
  const std::vector<double> negligible = negligible_lengths(widths);
  RankRevealingQr qr(team, h);
  Basis basis;
  std::vector<Neurons> pending;
  Index done = 0;
  for (Index s = 0; s < std::ssize(widths); ++s) {
    while (const Index left = widths[s].size - done) {
      pending.push_back(
          {done, ceil_div(left, ceil_div(left, tuning::kBlockNeurons)), negligible[s]});
      done += pending.back().count;
      if (done - pending.front().first >= kPanelWidth || done == widths.back().size) {
        qr.factor(std::exchange(pending, {}), basis.blocks);
      }
    }
  }
  qr.finish(basis);
  // The panels' freed workspaces are too small to be reused for the folds' factors.
  if (basis.q.rows * basis.q.cols > tuning::kLargeBasis) release_free_memory();
  return basis;
}

std::optional<Basis> cholesky_basis(Team& team, const Problem& problem, WidthSpan widths) {
  const ConstView h = problem.h.columns(0, widths.back().size);
  Basis basis;
  basis.alpha = problem.alpha;
  basis.intercept = problem.intercept;
  for (const auto& [divisor, most_loss] : tuning::kLossChecks) {
    if (!extend_factor(team, problem, h.cols / divisor, basis.triangle)) return {};
    basis.loss = orthogonality_loss(team, basis.triangle);
    if (!(basis.loss < most_loss)) return {};
  }
  Matrix q = gather_rows(team, h, problem.folds.rows);
  solve_triangular(team, Side::Right, basis.triangle, Op::N, q);
  basis.q = std::move(q);
  basis.first_length = basis.triangle(0, 0);
  for (const Width& width : widths) basis.blocks.push_back({width.size, Matrix(width.size, 0)});
  return basis;
}

}  // namespace fastelm::solver
