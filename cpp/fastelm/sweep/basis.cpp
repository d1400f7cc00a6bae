#include "fastelm/sweep/basis.hpp"

#include <cmath>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/sweep/probes.hpp"

namespace fastelm::sweep {
namespace {

constexpr Index kMostPerStep = 128;
constexpr Index kPanelWidth = 160;  // reflectors gathered before they sweep the rest of H
// All that is dropped from H has a Frobenius norm under this share of the cutoff.
constexpr double kDropped = 0.2;
// Past this loss of orthogonality, a basis from Cholesky seldom passes the check of its outputs.
constexpr double kMostLoss = 1e-7;

// For each width, the length under which a new neuron's remainder is dropped.
std::vector<double> negligible_lengths(const Widths& widths) {
  std::vector<double> lengths(widths.size());
  double least = std::numeric_limits<double>::infinity();
  for (Index s = std::ssize(widths) - 1; s >= 0; --s) {
    least = std::min(least, kDropped * widths[s].cutoff / std::sqrt(double(widths[s].size)));
    lengths[s] = least;
  }
  return lengths;
}

struct Run {
  Index first, count;
  double negligible;
};

class Staircase {
 public:
  Staircase(Team& team, View h)
      : team_(team),
        h_(h),
        skeleton_(std::min(h.rows, h.cols), std::min(h.rows, h.cols), Pages::kSmall) {
    panels_.reserve(h.cols / kPanelWidth + 2);  // so that a panel stays put while it sweeps
  }

  // Takes consecutive runs of neurons. Factoring them is mostly serial, so the last full panel
  // sweeps the neurons further on meanwhile.
  void climb(std::span<const Run> runs, std::vector<Step>& steps) {
    const Index first = runs.front().first, end = runs.back().first + runs.back().count;
    const Reflectors* full = full_ ? &panels_.back() : nullptr;
    if (full) reflect(team_, *full, Op::T, h_.columns(first, end - first));
    team_.parallel_for(full ? 2 : 1, [&](Index task) {
      if (task == 1) return reflect(team_, *full, Op::T, h_.columns(end, h_.cols - end));
      for (const Run& run : runs) steps.push_back(step(run));
    });
    full_ = open_ && (panels_.back().v.cols >= kPanelWidth || rank_ == h_.rows);
    open_ = open_ && !full_;
  }

  void finish(Basis& basis) {
    const Index outside = h_.rows - rank_;
    basis.complete = outside <= std::max<Index>(rank_ / 2, 200);
    if (basis.complete) {
      basis.complement = zeros(team_, h_.rows, outside);
      add_to_diagonal(basis.complement.row_range(rank_, outside), 1);
      for (Index p = std::ssize(panels_) - 1; p >= 0; --p) {
        reflect(team_, panels_[p], Op::N, basis.complement);
      }
    }
    basis.q = h_.columns(0, rank_);
    form_q(team_, panels_, basis.q);
    skeleton_.rows = skeleton_.cols = rank_;
    basis.skeleton = std::move(skeleton_);
  }

 private:
  Step step(const Run& run) {
    const View block = h_.columns(run.first, run.count);
    if (open_) reflect(team_, panels_.back(), Op::T, block);
    const Index old_rank = rank_;
    Matrix known = copy_of(team_, block.row_range(0, old_rank));
    const View remainder = block.row_range(old_rank, h_.rows - old_rank);
    Matrix fresh = add_directions(remainder, known, run.negligible);
    const Index added = fresh.rows;
    Step result{run.first + run.count, Matrix(rank_, run.count - added)};
    const auto write = [&](Index from, View c) {
      team_.for_blocks(c.cols, 32, [&](Index j, Index n) {
        copy(known.columns(from + j, n), c.block(0, j, old_rank, n));
        copy(fresh.columns(from + j, n), c.block(old_rank, j, added, n));
      });
    };
    write(0, skeleton_.block(0, old_rank, rank_, added));
    write(added, result.c);
    return result;
  }

  // Returns the coordinates of `remainder` along the directions that it adds. Pivoting reorders
  // the neurons within the step, in `known` too, which changes no width's answer.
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
      for (Index j = 0; j < count; ++j) independent &= std::abs(triangle(j, j)) > 1e3 * negligible;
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

  // Reflectors are stored side by side, over neurons that are done with.
  View place(ConstView columns) {
    fill(h_.block(0, rank_, rank_, columns.cols), 0);
    const View target = h_.block(rank_, rank_, columns.rows, columns.cols);
    team_.for_blocks(columns.cols, 32,
                     [&](Index j, Index n) { copy(columns.columns(j, n), target.columns(j, n)); });
    return target;
  }

  void keep(Reflectors added) {
    added.first = rank_;
    rank_ += added.v.cols;
    if (open_) {
      join(team_, panels_.back(), added);
    } else {
      panels_.push_back(std::move(added));
    }
    open_ = true;
  }

  Team& team_;
  View h_;
  Matrix skeleton_;  // room for any rank; only its upper triangle is ever touched
  Index rank_ = 0;
  std::vector<Reflectors> panels_;
  // Under either, the last panel has yet to act on the neurons ahead. An open one may still grow.
  bool open_ = false, full_ = false;
};

// Rounding moves each entry of the Gram matrix by about eps |h_i| |h_j|, and so moves Q'Q by
// eps |D R^-1|_F^2, where D holds the columns' lengths.
double orthogonality_loss(Team& team, ConstView r) {
  Matrix image = probes(r.rows);
  for (Index j = 0; j < r.rows; ++j) {
    scale(image.row_range(j, 1), std::sqrt(sum_squares(r.block(0, j, j + 1, 1))));
  }
  solve_triangular(team, Side::Left, r, Op::T, image);
  return kEpsilon * std::pow(probed_norm(image), 2);
}

// Widens R'R = H'H + alpha I to all the columns of `h`. False if that is not positive definite.
bool extend_factor(Team& team, ConstView h, double alpha, Matrix& r) {
  const Index old = r.cols, added = h.cols - old;
  Matrix wider = zeros(team, h.cols, h.cols);
  const View r12 = wider.block(0, old, old, added), r22 = wider.block(old, old, added, added);
  copy(r, wider.leading(old));
  multiply(team, 1, h.columns(0, old), Op::T, h.columns(old, added), Op::N, 0, r12);
  solve_triangular(team, Side::Left, r, Op::T, r12);
  add_to_diagonal(r22, alpha);
  rank_update(team, 1, h.columns(old, added), Op::T, 1, r22);
  rank_update(team, -1, r12, Op::T, 1, r22);
  r = std::move(wider);
  return cholesky(team, r22) == added;
}

}  // namespace

Matrix Basis::defect(Team& team, ConstView c) const {
  Matrix result = copy_of(c);
  solve_triangular(team, Side::Left, skeleton, Op::N, result);
  solve_triangular(team, Side::Left, skeleton, Op::T, result);
  multiply(team, 1, q, Op::T, product(team, q, Op::N, c), Op::N, alpha, result);
  add_scaled(-1, c, result);
  return result;
}

Matrix Basis::neurons_as_rows(Index first, Index end, Index cols) const {
  const Index before = first > 0 ? steps[first - 1].end : 0;
  Matrix rows = Matrix::zeros(steps[end - 1].end - before, cols);
  for (Index s = first; s < end; ++s) {
    const ConstView c = steps[s].c;
    const Index added = c.rows - (s > 0 ? steps[s - 1].c.rows : 0);
    const Index place = steps[s].end - c.cols - before;
    transpose(skeleton.block(0, c.rows - added, c.rows, added),
              rows.block(place - added, 0, added, c.rows));
    transpose(c, rows.block(place, 0, c.cols, c.rows));
  }
  return rows;
}

Index Basis::step_at(Index size) const {
  return std::ranges::lower_bound(steps, size, {}, &Step::end) - steps.begin();
}

Basis reveal_basis(Team& team, View h, const Widths& widths) {
  const std::vector<double> negligible = negligible_lengths(widths);
  Staircase staircase(team, h);
  Basis basis;
  std::vector<Run> runs;
  Index done = 0;
  for (Index s = 0; s < std::ssize(widths); ++s) {
    while (const Index left = widths[s].size - done) {
      runs.push_back({done, ceil_div(left, ceil_div(left, kMostPerStep)), negligible[s]});
      done += runs.back().count;
      if (done - runs.front().first >= kPanelWidth || done == widths.back().size) {
        staircase.climb(std::exchange(runs, {}), basis.steps);
      }
    }
  }
  staircase.finish(basis);
  // The holes that the panels' workspaces leave are of no use to the folds' larger factors.
  if (basis.q.rows * basis.q.cols > 1 << 24) release_free_memory();
  return basis;
}

std::optional<Basis> cholesky_basis(Team& team, ConstView h, Indices order, double alpha,
                                    const Widths& widths) {
  Basis basis;
  basis.alpha = alpha;
  // The loss only grows with the width, so the first neurons give early warning.
  for (const auto& [size, most_loss] : {std::pair{h.cols / 16, kMostLoss / 300},
                                        {h.cols / 4, kMostLoss / 30},
                                        {h.cols, kMostLoss}}) {
    if (!extend_factor(team, h.columns(0, size), alpha, basis.skeleton)) return {};
    basis.loss = orthogonality_loss(team, basis.skeleton);
    if (!(basis.loss < most_loss)) return {};
  }
  basis.storage = gather_rows(team, h, order);
  basis.q = basis.storage;
  solve_triangular(team, Side::Right, basis.skeleton, Op::N, basis.q);
  for (const Width& width : widths) basis.steps.push_back({width.size, Matrix(width.size, 0)});
  return basis;
}

}  // namespace fastelm::sweep
