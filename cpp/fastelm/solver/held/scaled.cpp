#include "fastelm/solver/held/scaled.hpp"

namespace fastelm::solver {

ScaledBatch::ScaledBatch(Team& team, Hidden h, const Problem& whole, std::span<const double> roots,
                         bool intercept, const Batch& batch)
    : widths(batch.widths), roots_(roots), t_(copy_of(whole.t)) {
  const Index rows = h.rows, size = widths.back().size;
  // If the training rows are all zero, so are the neurons' weights, and H may as well be.
  const bool zero = std::isinf(batch.log_length);
  const double log_length = zero ? 0 : batch.log_length;
  if (std::abs(log_length) > tolerance::kMostScaleBits) shift = -int(log_length);
  problem = {{}, t_, whole.folds, 0, intercept};
  std::vector<Index> apart(rows, -1);
  if (batch.fold >= 0) {
    shrink_ = zero ? 1 : int(batch.log_test_length - log_length) + 1;
    for (Index row : whole.folds.of(batch.fold)) apart[row] = 0;
    problem.folds = Folds::from_ids(apart);
  }

  // A row's factor can lie outside the range of a double, so it is applied in two halves.
  std::vector<double> first(rows), second(rows);
  double weight = 0;
  bool changes = intercept;
  for (Index i = 0; i < rows; ++i) {
    const int exponent = apart[i] < 0 ? shift : shift - shrink_;
    const double root = apart[i] < 0 ? roots[i] : 1;
    first[i] = zero ? 0 : std::ldexp(root, exponent / 2);
    second[i] = std::ldexp(1.0, exponent - exponent / 2);
    changes |= first[i] != 1 || second[i] != 1;
    scale(t_.row_range(i, 1), apart[i] < 0 ? root : 0);
    if (apart[i] < 0) weight += root * root;
  }
  if (changes) {
    Matrix wider(rows, intercept ? 1 + size : 0);
    const View to =
        intercept ? wider.columns(1, size) : h.rearrange(team, first_indices(rows), size);
    team.for_blocks(size, tuning::kCopyColumns, [&](Index start, Index count) {
      for (Index j = start; j < start + count; ++j) {
        for (Index i = 0; i < rows; ++i) to(i, j) = h(i, j) * first[i] * second[i];
      }
    });
    if (intercept) {
      const double value = weight > 0 ? std::exp2(log_length + shift) / std::sqrt(weight) : 0;
      for (Index i = 0; i < rows; ++i) {
        wider(i, 0) = apart[i] < 0 ? value * roots[i] : std::ldexp(value, -shrink_);
      }
      for (Width& width : widths) ++width.size;
      h = std::move(wider);
    }
  }
  problem.h = std::move(h);
}

}  // namespace fastelm::solver
