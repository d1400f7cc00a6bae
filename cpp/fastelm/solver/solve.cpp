// The choice among the routes in direct/, cheapest first. Each but the last checks its own answer.
//
//   solve   corrected      Cholesky of H'H (HH' if wide), corrected against H      N L^2
//   pinv    gram           H = QR from Gram matrices, where H has full rank        3 N L^2
//   both    householder    H = U R V', with the dropped directions taken out       2 or 5 N L^2
#include "fastelm/solver/solve.hpp"

#include <cmath>

#include "fastelm/evidence/summary.hpp"
#include "fastelm/linalg/svd.hpp"
#include "fastelm/runtime/errors.hpp"
#include "fastelm/solver/direct/corrected.hpp"
#include "fastelm/solver/direct/orthogonalised.hpp"
#include "fastelm/solver/direct/thresholds.hpp"
#include "fastelm/solver/direct/two_sided.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

constexpr std::string_view kAlwaysApplies = "reflections hold at any rank and condition";

// The power of two that brings the largest element of A near 1.
double unit_factor(Team& team, const ScaledMatrix& a) {
  const double largest = a.max_abs(team);
  if (!std::isfinite(largest)) throw NotFinite();
  return unit_scale(largest);
}

// Multiplies by 2^exponent, which may itself be out of range.
void shift(Team& team, View a, int exponent) {
  if (exponent == 0) return;
  const double factors[] = {std::ldexp(1, exponent / 2), std::ldexp(1, exponent - exponent / 2)};
  team.for_blocks(a.cols, (1 << 14) / (a.rows + 1) + 1, [&](Index first, Index count) {
    for (double factor : factors) scale(a.columns(first, count), factor);
  });
}

// A very tall H is summed into a triangle, as the rows of a fit are, and so is never copied.
std::vector<Matrix> solve_by_householder(Team& team, const ScaledMatrix& h, const ScaledMatrix& t,
                                         std::span<const double> alphas, double rcond) {
  Matrix targets;
  const TwoSided parts = [&] {
    if (h.rows() < tuning::kSummedRowsPerColumn * h.cols()) {
      targets = t.whole(team);
      TwoSided whole = TwoSided::of_tall(team, h.tall().whole(team), rcond);
      if (h.is_wide()) whole.transpose();
      return whole;
    }
    Summary triangle = empty_triangle(h.cols(), t.cols());
    absorb(team, triangle, ScaledRows(h, t), all_rows(h.rows()), false);
    targets = copy_of(triangle.moments.columns(h.cols(), t.cols()));
    triangle.moments.cols = h.cols();
    return TwoSided::of_triangle(team, std::move(triangle.moments), rcond);
  }();
  std::vector<Matrix> weights;
  for (double alpha : alphas) weights.push_back(parts.solve(targets, alpha));
  return weights;
}

bool suits_gram(const ScaledMatrix& h, std::span<const double> alphas, double rcond) {
  // A ridge hides small singular values from a Gram matrix. Dropping one, s, would change beta by
  // s / alpha, which only a cutoff at rounding level makes negligible.
  if (std::ranges::max(alphas) > 0) return rcond <= cutoff_of(h.rows(), h.cols(), 1);
  return double(h.tall().rows()) >= tuning::kLeastGramAspect * double(h.tall().cols());
}

// A request for several penalties, of which each route answers those that it can.
class Penalties {
 public:
  Penalties(Team& team, std::span<const double> alphas, Recorder recorder)
      : team_(team), alphas_(alphas), recorder_(std::move(recorder)), weights_(alphas.size()) {}

  bool answered() const { return std::ranges::none_of(weights_, &Matrix::empty); }
  std::vector<Matrix> weights() && { return std::move(weights_); }

  // `route` gets the open penalties at the scale of `h`, and its weights are scaled back.
  template <class Route>
  void attempt(std::string_view name, std::string_view premise, const ScaledMatrix& h,
               const ScaledMatrix& t, const Route& route) {
    // A penalty that dwarfs H only divides the weights, so its excess can wait until afterwards.
    const auto excess = [&](Index k) {
      const double bits = std::logb(alphas_[k]) + 2 * std::logb(h.factor);
      return int(std::max(bits - 3 * tolerance::kMostScaleBits, 0.0));
    };
    std::vector<Index> places;
    std::vector<double> scaled, solved, refused;
    for (Index k = 0; k < std::ssize(alphas_); ++k) {
      if (!weights_[k].empty()) continue;
      places.push_back(k);
      scaled.push_back(std::ldexp(alphas_[k], 2 * std::ilogb(h.factor) - excess(k)));
    }
    if (places.empty()) return;
    std::vector<Matrix> found = route(scaled);
    for (Index k = 0; k < std::ssize(places); ++k) {
      (found[k].empty() ? refused : solved).push_back(alphas_[places[k]]);
      shift(team_, found[k], std::ilogb(h.factor) - std::ilogb(t.factor) - excess(places[k]));
      weights_[places[k]] = std::move(found[k]);
    }
    if (!solved.empty()) recorder_.add(name, Verdict::kSolved, premise, solved);
    if (!refused.empty())
      recorder_.add(name, Verdict::kRefused, "H is too ill-conditioned", refused);
  }

 private:
  Team& team_;
  std::span<const double> alphas_;
  Recorder recorder_;
  std::vector<Matrix> weights_;
};

}  // namespace

std::vector<Matrix> solve(Team& team, const UserMatrix& given_h, const UserMatrix& given_t,
                          std::span<const double> weights, std::span<const double> alphas,
                          double rcond, Trace* trace) {
  std::vector<double> roots;
  for (double weight : weights) roots.push_back(std::sqrt(weight));
  ScaledMatrix h{given_h, roots}, t{given_t, roots};
  t.factor = unit_factor(team, t);
  Penalties penalties(team, alphas, Recorder(trace, h.cols()));

  const auto try_corrected = [&](std::string_view name, Precision precision) {
    if (!suits_gram(h, alphas, rcond)) return;
    penalties.attempt(name, "its corrections converge", h, t, [&](std::span<const double> open) {
      return solve_corrected(team, h, t, open, rcond, precision);
    });
  };
  if (given_h.floats && std::ranges::min(alphas) > 0) {
    try_corrected("float32 cholesky", Precision::kFloat32);
  }
  try_corrected("cholesky", Precision::kFloat64);
  if (penalties.answered()) return std::move(penalties).weights();

  // Only now is H read for its scale, since a Gram matrix shows whether that is extreme.
  h.factor = unit_factor(team, h);
  if (std::abs(std::ilogb(h.factor)) > tolerance::kMostScaleBits / 2) {
    try_corrected("cholesky", Precision::kFloat64);
  }
  penalties.attempt("householder", kAlwaysApplies, h, t, [&](std::span<const double> open) {
    return solve_by_householder(team, h, t, open, rcond);
  });
  return std::move(penalties).weights();
}

Matrix solve(Team& team, ConstView h, ConstView t, double alpha, double rcond) {
  return std::move(solve(team, UserMatrix::of(h), UserMatrix::of(t), {}, {&alpha, 1}, rcond)[0]);
}

Matrix pseudo_inverse_of_tall(Team& team, const UserMatrix& h, double rcond, Trace* trace) {
  Recorder recorder(trace, h.n_columns);
  ScaledMatrix a = ScaledMatrix{h}.tall();
  a.factor = unit_factor(team, a);
  Matrix inverse = a.transposed().whole(team);
  if (invert_by_gram(team, inverse, rcond)) {
    recorder.add("gram", Verdict::kSolved, "H has full rank, and the inverse passes its check");
  } else {
    recorder.add("gram", Verdict::kRefused, "H is too ill-conditioned, or near the cutoff");
    inverse = {};
    inverse = TwoSided::of_tall(team, a.whole(team), rcond).pseudo_inverse();
    recorder.add("householder", Verdict::kSolved, kAlwaysApplies);
  }
  shift(team, inverse, std::ilogb(a.factor));
  return inverse;
}

// The reflectors of H or of a block of it, the small matrices of the last route, and the iterates
// of the first.
double solve_bytes(Index rows, Index cols, Index n_targets, Index n_penalties) {
  constexpr double kSquares = 6, kIterates = 4;
  require_svd_order(std::min(rows, cols));  // the last resort, which should not fail hours later
  const double order = double(std::min(rows, cols));
  const double iterates = kIterates * double(cols) * double(n_targets + 1) * double(n_penalties);
  const Index held_rows = std::max<Index>(tuning::kSummedRowsPerColumn * cols, 4096);
  const double reflectors = double(cols) * double(std::min(rows, held_rows));
  return sizeof(double) * (reflectors + kSquares * order * order + iterates + double(rows));
}

// The reflectors and the result, and the same small matrices.
double pseudo_inverse_bytes(Index rows, Index cols) {
  const Index order = std::min(rows, cols);
  return 2 * sizeof(double) * double(rows) * double(cols) + solve_bytes(order, order, 0, 0);
}

}  // namespace fastelm::solver
