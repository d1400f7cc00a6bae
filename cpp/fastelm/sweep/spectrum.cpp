#include "fastelm/sweep/spectrum.hpp"

#include <cmath>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/sweep/probes.hpp"

namespace fastelm::sweep {
namespace {

constexpr Index kSpareDirections = 8;
// Directions start to fade at this many times the cutoff. At the level of rounding errors, where a
// ridge would magnify noise, they are dropped whole.
constexpr double kFadeFrom = 4;
double noise_level(const Width& width) {
  return std::min(20 * kEpsilon * width.norm, width.cutoff / 10);
}

constexpr double kCheckpointBytes = 128e6;

}  // namespace

Spectrum::Spectrum(Team& team, const Basis& basis)
    : team_(team), basis_(basis), skeleton_probes_(probe_inverse(team, basis.skeleton)) {
  checkpoints_.push_back({0, Matrix(0, 0)});
  // A ridge far under rounding level, so that no inverse of R can overflow.
  for (Index j = 0; j < basis.skeleton.cols && floor_ == 0; ++j) {
    floor_ = 0.01 * kEpsilon * std::abs(basis.skeleton(j, j));
  }
}

double Spectrum::skeleton_inverse_norm(Index rank) const {
  return probed_norm(skeleton_probes_.row_range(0, rank));
}

void Spectrum::move_to(const Width& width) {
  const Index expected = dropped_.cols;
  size_ = width.size;
  rank_ = basis_.rank_at(size_);
  r_ = {};
  dropped_ = Matrix(rank_, 0);
  dropped_weights_ = Matrix(rank_, 0);
  fades_.clear();
  if (clears(skeleton_inverse_norm(rank_), width.cutoff)) return;
  factorise();
  if (clears(probed_norm(probe_inverse(team_, r_)), width.cutoff)) return;
  find_dropped(width, expected);
}

Matrix Spectrum::dropped() const {
  Matrix faded = copy_of(dropped_);
  for (Index j = 0; j < faded.cols; ++j) scale(faded.columns(j, 1), fades_[j]);
  return faded;
}

void Spectrum::prepare() {
  if (r_.empty() && rank_ < size_) factorise();
}

void Spectrum::factorise() {
  const Index wanted = basis_.step_at(size_) + 1;
  while (checkpoints_.back().steps > wanted) checkpoints_.pop_back();
  // Keeping every factor costs one pass, and three per level about 2.3. The first call is often
  // the only one, so it keeps all only if they are small.
  const Index gap = wanted - checkpoints_.back().steps;
  const double room = checkpoints_.size() > 1 ? kCheckpointBytes : kCheckpointBytes / 8;
  const bool keep_all = 8.0 * double(gap) * double(rank_ * rank_) < room;
  while (const Index left = wanted - checkpoints_.back().steps) {
    const Index stride = keep_all ? 1 : ceil_div(left, 3);
    checkpoints_.push_back(advance(checkpoints_.back(), checkpoints_.back().steps + stride));
  }
  r_ = checkpoints_.back().r;
}

Spectrum::Checkpoint Spectrum::advance(const Checkpoint& from, Index steps) const {
  const Index rank = basis_.steps[steps - 1].c.rows, old_rank = from.r.rows;
  Matrix r = zeros(team_, rank, rank);
  copy(from.r, r.leading(old_rank));
  add_to_diagonal(r.block(old_rank, old_rank, rank - old_rank, rank - old_rank), floor_);
  for (Index first = from.steps, end = first; first < steps; first = end) {
    end = std::min(steps, basis_.step_at(basis_.steps[first].end + 192) + 1);
    Matrix rows = basis_.neurons_as_rows(first, end, basis_.steps[end - 1].c.rows);
    absorb_rows(team_, r.leading(rows.cols), rows);
  }
  return {steps, std::move(r)};
}

// Inverse subspace iteration. Each QR orders the directions, smallest singular value first, and
// the last one's diagonal estimates their reciprocals (Stewart's QLP, 1999). Across a gap the
// error falls by the gap's ratio three times; without one, the contract asks for no sharp edge.
void Spectrum::find_dropped(const Width& width, Index expected) {
  const auto iterate = [&](Matrix directions, Op op) {
    solve_triangular(team_, Side::Left, r_, op, directions);
    return Qr(team_, std::move(directions));
  };
  for (Index trial = expected + expected / 8 + kSpareDirections;; trial *= 2) {
    trial = std::min(trial, rank_);
    Matrix weights =
        iterate(iterate(probes(rank_, trial), Op::N).thin_q(team_), Op::T).thin_q(team_);
    Qr last = iterate(copy_of(team_, weights), Op::N);
    Index count = trial;
    const auto singular_value = [&](Index j) { return 1 / std::abs(last.r(j, j)); };
    while (count > 0 && singular_value(count - 1) > kFadeFrom * width.cutoff) --count;
    if (trial < rank_ && count + kSpareDirections / 2 > trial) continue;
    for (Index j = 0; j < count; ++j) {
      const double s = singular_value(j);
      fades_.push_back(s < noise_level(width) ? 1 : width.cutoff / std::hypot(s, width.cutoff));
    }
    dropped_ = std::move(last).thin_q(team_);
    dropped_weights_ = std::move(weights);
    dropped_.cols = dropped_weights_.cols = count;
    return;
  }
}

void Spectrum::to_weights(View y) const {
  if (r_.empty())
    return solve_triangular(team_, Side::Left, basis_.skeleton.leading(rank_), Op::N, y);
  project_out(team_, dropped_, y);
  solve_triangular(team_, Side::Left, r_, Op::T, y);
  project_out(team_, dropped_weights_, y);  // where the solve magnifies rounding errors
}

}  // namespace fastelm::sweep
