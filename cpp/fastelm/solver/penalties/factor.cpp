// The factor route, for penalties too small for a Gram matrix. It works on R from Hc = QR, or on Hc
// itself if that has fewer rows than columns.
#include <cmath>

#include "fastelm/linalg/qr.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/solver/direct/norms.hpp"
#include "fastelm/solver/penalties/routes.hpp"
#include "fastelm/solver/penalties/thresholds.hpp"

namespace fastelm::solver {
namespace {

// Singular values under this share of the largest count as zero, as in the pseudo-inverse.
double cutoff_share(const CentredSystem& system) {
  return double(std::max(system.evidence.n_rows, system.width)) * kEpsilon;
}

// Appends rows sqrt(p) I to [R  Q'Tc]. That is enough if the result has full numerical rank.
std::optional<std::vector<Solution>> by_appending(const CentredSystem& system, ConstView triangle,
                                                  double penalty) {
  Team& team = system.team;
  const Matrix r =
      penalty > 0 ? with_ridge(team, triangle, std::sqrt(penalty)) : copy_of(team, triangle);
  const ConstView square = r.leading(system.width);
  const double least = std::sqrt(sum_squares(square)) / condition_bound(team, square);
  if (!(least > cutoff_share(system) * std::sqrt(system.total_squares()))) return {};
  return solve_from_inverses(system, Inverses::of_triangle(copy_of(team, square)),
                             r.columns(system.width, system.n_outputs), {&penalty, 1}, false)
      .solutions;
}

std::vector<Solution> by_svd(const CentredSystem& system, ConstView rows,
                             std::span<const double> penalties) {
  const Svd parts = svd(rows.columns(0, system.width));
  const Index rank = parts.rank_above(cutoff_share(system) *
                                      std::hypot(parts.s[0], std::sqrt(system.removed_squares())));
  const std::span<const double> kept(parts.s.data(), rank);
  Matrix targets = product(system.team, parts.u.columns(0, rank), Op::T,
                           rows.columns(system.width, system.n_outputs));
  for (Index i = 0; i < rank; ++i) scale(targets.row_range(i, 1), kept[i]);
  const Index count = std::ssize(penalties);
  // Each penalty is solved twice: as it is for the weights, and raised to `limit` for the
  // held-out outputs.
  std::vector<double> both(penalties.begin(), penalties.end());
  const double limit = rank > 0 ? threshold::kLimitRidge * kept.back() * kept.back() : 0;
  for (double penalty : penalties) both.push_back(std::max(penalty, limit));
  const auto inverses = Inverses::of_spectrum(parts.vt.row_range(0, rank), kept, both);
  auto result = solve_from_inverses(system, inverses, targets, both, false).solutions;
  if (result.size() < both.size()) {
    throw std::invalid_argument(
        "the squares of the hidden outputs underflow; scale the features, or give alpha above 0");
  }
  for (Index k = 0; k < count; ++k) result[k].held_out = std::move(result[count + k].held_out);
  result.resize(count);
  return result;
}

}  // namespace

std::vector<Solution> solve_by_factor(const CentredSystem& system,
                                      std::span<const double> penalties, Recorder& recorder) {
  const bool wide = system.evidence.sample.complete && system.evidence.sample.size() < system.width;
  const Matrix rows = wide ? transposed(system.team, system.weighted_columns()) : system.triangle();
  if (penalties.size() == 1 && !wide) {
    if (auto solutions = by_appending(system, rows, penalties[0])) {
      recorder.add("factor", Verdict::kSolved, "the penalised triangle has full rank", penalties);
      return std::move(*solutions);
    }
  }
  auto solutions = by_svd(system, rows, penalties);
  recorder.add("factor", Verdict::kSolved, "an SVD gives the weights of least norm", penalties);
  return solutions;
}

}  // namespace fastelm::solver
