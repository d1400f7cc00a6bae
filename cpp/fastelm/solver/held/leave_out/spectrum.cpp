#include "fastelm/solver/held/leave_out/spectrum.hpp"

#include <cmath>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {

Spectrum::Spectrum(Team& team, const Basis& basis)
    : team_(team), basis_(basis), triangle_probes_(probe_inverse(team, basis.triangle)) {
  saved_.push_back({0, Matrix(0, 0)});
}

double Spectrum::triangle_inverse_norm(Index rank) const {
  return probed_norm(triangle_probes_.row_range(0, rank));
}

void Spectrum::move_to(const Width& width) {
  const Index expected = dropped_.cols;
  size_ = width.size;
  rank_ = basis_.rank_at(size_);
  r_ = {};
  dropped_ = Matrix(rank_, 0);
  dropped_weights_ = Matrix(rank_, 0);
  lengths_.clear();
  if (clears(triangle_inverse_norm(rank_), width.cutoff)) return;
  factorise();
  if (clears(probed_norm(probe_inverse(team_, r_)), width.cutoff)) return;
  find_dropped(width, expected);
}

Matrix Spectrum::dropped() const {
  Matrix damped = copy_of(dropped_);
  for (Index j = 0; j < damped.cols; ++j) scale(damped.columns(j, 1), lengths_[j]);
  return damped;
}

void Spectrum::prepare() {
  if (r_.empty() && rank_ < size_) factorise();
}

void Spectrum::factorise() {
  const Index wanted = basis_.block_at(size_) + 1;
  while (saved_.back().blocks > wanted) saved_.pop_back();
  // Saving the factor after every block reaches all narrower widths in one pass over the neurons.
  // Saving only a few, and filling in between them later, takes about 2.3 such passes.
  const Index gap = wanted - saved_.back().blocks;
  const double room = saved_.size() > 1 ? tuning::kSavedBytes : tuning::kFirstSavedBytes;
  const bool keep_all = sizeof(double) * double(gap) * double(rank_ * rank_) < room;
  while (const Index left = wanted - saved_.back().blocks) {
    const Index stride = keep_all ? 1 : ceil_div(left, tuning::kSavedStride);
    saved_.push_back(widened(saved_.back(), saved_.back().blocks + stride));
  }
  r_ = saved_.back().r;
}

Spectrum::SavedFactor Spectrum::widened(const SavedFactor& from, Index blocks) const {
  const Index rank = basis_.blocks[blocks - 1].rank(), old_rank = from.r.rows;
  Matrix r = zeros(team_, rank, rank);
  copy(from.r, r.leading(old_rank));
  const double ridge = tolerance::kLeastRidge * basis_.first_length;
  add_to_diagonal(r.block(old_rank, old_rank, rank - old_rank, rank - old_rank), ridge);
  for (Index first = from.blocks, end = first; first < blocks; first = end) {
    end = std::min(blocks, basis_.block_at(basis_.blocks[first].end + tuning::kUpdateNeurons) + 1);
    Matrix rows = basis_.neurons_as_rows(first, end, basis_.blocks[end - 1].rank());
    absorb_rows(team_, r.leading(rows.cols), rows);
  }
  return {blocks, std::move(r)};
}

// Inverse subspace iteration, on a few more directions than `expected`, doubled until they reach
// past the cutoff. Each QR orders the directions, smallest singular value first, and the last one's
// diagonal estimates their reciprocals (Stewart's QLP, 1999). If the spectrum has a gap at the
// cutoff, the error falls by the gap's ratio three times. If not, the contract asks for no sharp
// cut.
void Spectrum::find_dropped(const Width& width, Index expected) {
  const auto iterate = [&](Matrix directions, Op op) {
    solve_triangular(team_, Side::Left, r_, op, directions);
    return Qr(team_, std::move(directions));
  };
  for (Index trial = expected + expected / 8 + tolerance::kSpareDirections;; trial *= 2) {
    trial = std::min(trial, rank_);
    Matrix weights =
        iterate(iterate(probes(rank_, trial), Op::N).thin_q(team_), Op::T).thin_q(team_);
    Qr last = iterate(copy_of(team_, weights), Op::N);
    Index count = trial;
    const auto singular_value = [&](Index j) { return 1 / std::abs(last.r(j, j)); };
    while (count > 0 && singular_value(count - 1) > tolerance::kDampedBelow * width.cutoff) --count;
    if (trial < rank_ && count + tolerance::kSpareDirections / 2 > trial) continue;
    // Sums of many equal terms round with a bias, so where H has a low rank and equal rows its
    // noise can come close to the cutoff. A gap above the cutoff tells that noise from a crowded
    // spectrum.
    const bool gap = count == trial || singular_value(count) > tolerance::kGap * width.cutoff;
    const double noise =
        gap ? width.cutoff
            : std::min(tolerance::kNoise * width.norm, tolerance::kNoiseShare * width.cutoff);
    for (Index j = 0; j < count; ++j) {
      const double s = singular_value(j);
      lengths_.push_back(s < noise ? 1 : width.cutoff / std::hypot(s, width.cutoff));
    }
    dropped_ = std::move(last).thin_q(team_);
    dropped_weights_ = std::move(weights);
    dropped_.cols = dropped_weights_.cols = count;
    return;
  }
}

void Spectrum::to_weights(View y) const {
  if (r_.empty())
    return solve_triangular(team_, Side::Left, basis_.triangle.leading(rank_), Op::N, y);
  project_out(team_, dropped_, y);
  solve_triangular(team_, Side::Left, r_, Op::T, y);
  project_out(team_, dropped_weights_, y);  // the solve magnifies rounding errors along these
}

}  // namespace fastelm::solver
