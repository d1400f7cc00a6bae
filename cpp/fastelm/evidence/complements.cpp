#include "fastelm/evidence/complements.hpp"

#include <cmath>

#include "fastelm/linalg/dense.hpp"

namespace fastelm {
namespace {

// Each element becomes the sum of those before it in the list and of those after it.
void complement_moments(Team& team, std::span<Summary> groups) {
  const Index n_groups = std::ssize(groups), order = groups[0].moments.cols;
  constexpr Index kRun = 256;  // elements of a column, few enough to stay in the first-level cache
  team.for_blocks(order, 32, [&](Index first, Index count) {
    Matrix before(kRun, n_groups), after(kRun, 1);
    for (Index j = first; j < first + count; ++j) {
      for (Index top = 0; top <= j; top += kRun) {
        const Index n = std::min(kRun, j + 1 - top);
        fill(before.block(0, 0, n, 1), 0);
        for (Index k = 1; k < n_groups; ++k) {
          const double *own = &groups[k - 1].moments(top, j), *earlier = before.column(k - 1);
          std::transform(own, own + n, earlier, before.column(k), std::plus());
        }
        double* later = after.column(0);
        std::fill_n(later, n, 0.0);
        for (Index k = n_groups - 1; k >= 0; --k) {
          double* own = &groups[k].moments(top, j);
          const double* earlier = before.column(k);
          for (Index i = 0; i < n; ++i) later[i] += std::exchange(own[i], earlier[i] + later[i]);
        }
      }
    }
  });
}

Summary lean_copy(Team& team, const Summary& triangle) {
  Summary result{triangle.form, triangle.weight, copy_of(triangle.mean),
                 upper_storage(triangle.moments.rows, triangle.moments.cols)};
  copy_upper(team, triangle.moments, result.moments);
  return result;
}

struct TriangleHalving {
  // `others` has all the groups but those in [first, end).
  void descend(Summary others, Index first, Index end) const {
    if (end - first == 1) return visit(first, others);
    const Index middle = (first + end) / 2;
    descend(with(lean_copy(team, others), middle, end), first, middle);
    descend(with(std::move(others), first, middle), middle, end);
  }

  Summary with(Summary sum, Index first, Index end) const {
    for (Index k = first; k < end; ++k) {
      if (sum.weight == 0) {
        sum = lean_copy(team, groups[k]);
      } else {
        absorb(team, sum, groups[k]);
      }
    }
    return sum;
  }

  Team& team;
  std::span<const Summary> groups;
  const std::function<void(Index, Summary&)>& visit;
};

}  // namespace

// The scatter about a common mean m is that of each group about its own, plus the scatter of the
// groups' means: sum_j w_j (m_j - m) (m_j - m)'.
void complement_scatters(Team& team, std::span<Summary> groups) {
  complement_moments(team, groups);
  const Index n_groups = std::ssize(groups), length = groups[0].mean.rows;
  Matrix means(length, n_groups);
  std::vector<double> weights;
  for (Index k = 0; k < n_groups; ++k) {
    copy(groups[k].mean, means.columns(k, 1));
    weights.push_back(groups[k].weight);
  }
  const bool centred = max_abs(means) != 0;
  team.parallel_for(n_groups, [&](Index k) {
    Summary& others = groups[k];
    others.weight = 0;
    for (Index j = 0; j < n_groups; ++j) others.weight += j == k ? 0 : weights[j];
    fill(others.mean, 0);
    if (!centred || others.weight == 0) return;
    for (Index j = 0; j < n_groups; ++j) {
      if (j != k) add_scaled(weights[j] / others.weight, means.columns(j, 1), others.mean);
    }
    Matrix deviations = copy_of(means);
    for (Index j = 0; j < n_groups; ++j) {
      add_scaled(-1, others.mean, deviations.columns(j, 1));
      scale(deviations.columns(j, 1), j == k ? 0 : std::sqrt(weights[j]));
    }
    rank_update(team, 1, deviations, Op::N, 1, others.moments);
  });
}

void visit_triangle_complements(Team& team, std::span<const Summary> groups, Index count,
                                const std::function<void(Index, Summary&)>& visit) {
  const TriangleHalving halving{team, groups, visit};
  halving.descend(halving.with({}, count, std::ssize(groups)), 0, count);
}

}  // namespace fastelm
