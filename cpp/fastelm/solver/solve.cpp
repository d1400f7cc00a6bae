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
#include "fastelm/solver/penalties/inverses.hpp"
#include "fastelm/solver/probes.hpp"

namespace fastelm::solver {
namespace {

// For the estimates of memory: the most square matrices that reflections hold at once, and the most
// rows of H that any route reads at once.
constexpr double kSquares = 8, kBlockBound = 2048;

constexpr std::string_view kAlwaysApplies = "reflections hold at any rank and condition";

// The power of two that brings the largest element of A near 1.
double unit_factor(ConstView a) {
  const double largest = max_abs(a);
  if (!std::isfinite(largest)) throw NotFinite();
  return unit_scale(largest);
}

// Multiplies each column j by 2^exponent_of(j), which may itself be out of range.
void shift(Team& team, View a, const std::function<int(Index)>& exponent_of) {
  constexpr int kMostBits = 1000;
  team.for_blocks(a.cols, (1 << 14) / (a.rows + 1) + 1, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      for (int left = exponent_of(j), bits; left != 0; left -= bits) {
        bits = std::clamp(left, -kMostBits, kMostBits);
        scale(a.columns(j, 1), std::ldexp(1, bits));
      }
    }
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
    absorb(team, triangle, ScaledRows(h, t), first_indices(h.rows()), false);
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

// As `invert_by_gram`, where A may have columns of zeros. Their rows of the result are zero.
bool invert_nonzero_by_gram(Team& team, View columns, ConstView maxima, double rcond) {
  std::vector<Index> places = first_indices(columns.rows);
  std::erase_if(places, [&](Index j) { return maxima(j, 0) == 0; });
  const Index count = std::ssize(places);
  if (count == columns.rows || count == 0) return invert_by_gram(team, columns, rcond);
  const auto exchange = [&](Indices order) {
    team.for_blocks(columns.cols, kBlockRows, [&](Index first, Index n) {
      for (Index i = first; i < first + n; ++i) {
        for (Index k : order) std::swap(columns(k, i), columns(places[k], i));
      }
    });
  };
  std::vector<Index> order = first_indices(count);
  exchange(order);
  if (!invert_by_gram(team, columns.row_range(0, count), rcond)) return false;
  std::ranges::reverse(order);
  exchange(order);
  return true;
}

// A request for several penalties, of which each route answers those that it can.
class Penalties {
 public:
  // The roots of the rows' weights have been multiplied by `root_factor`.
  Penalties(Team& team, std::span<const double> alphas, double root_factor, Recorder recorder)
      : team_(team),
        alphas_(alphas),
        root_bits_(std::ilogb(root_factor)),
        recorder_(std::move(recorder)),
        weights_(alphas.size()) {}

  bool answered() const { return std::ranges::none_of(weights_, &Matrix::empty); }
  std::vector<Matrix> weights() && { return std::move(weights_); }

  // `route` gets the open penalties at the scale of `h`, and its weights are scaled back.
  template <class Route>
  void attempt(std::string_view name, std::string_view premise, const ScaledMatrix& h,
               const ScaledMatrix& t, const Route& route) {
    const int h_bits = std::ilogb(h.factor), penalty_bits = 2 * (h_bits + root_bits_);
    // A penalty that dwarfs H only divides the weights, so its excess can wait until afterwards.
    const auto excess = [&](Index k) {
      const double bits = std::logb(alphas_[k]) + penalty_bits;
      return int(std::max(bits - 3 * tolerance::kMostScaleBits, 0.0));
    };
    std::vector<Index> places;
    std::vector<double> scaled, solved, refused;
    for (Index k = 0; k < std::ssize(alphas_); ++k) {
      if (!weights_[k].empty()) continue;
      places.push_back(k);
      scaled.push_back(std::ldexp(alphas_[k], penalty_bits - excess(k)));
    }
    if (places.empty()) return;
    std::vector<Matrix> found = route(scaled);
    for (Index k = 0; k < std::ssize(places); ++k) {
      (found[k].empty() ? refused : solved).push_back(alphas_[places[k]]);
      shift(team_, found[k],
            [&](Index m) { return h_bits - std::ilogb(t.column_factors[m]) - excess(places[k]); });
      weights_[places[k]] = std::move(found[k]);
    }
    if (!solved.empty()) recorder_.add(name, Verdict::kSolved, premise, solved);
    if (!refused.empty())
      recorder_.add(name, Verdict::kRefused, "H is too ill-conditioned", refused);
  }

 private:
  Team& team_;
  std::span<const double> alphas_;
  int root_bits_;
  Recorder recorder_;
  std::vector<Matrix> weights_;
};

}  // namespace

std::vector<Matrix> solve(Team& team, const UserMatrix& given_h, const UserMatrix& given_t,
                          std::span<const double> weights, std::span<const double> alphas,
                          double rcond, Trace* trace, const RequireBytes& require_bytes) {
  const auto bytes =
      solve_bytes(given_h.n_rows, given_h.n_columns, given_t.n_columns, std::ssize(alphas));
  if (require_bytes) require_bytes(bytes.corrected);
  std::vector<double> roots;
  for (double weight : weights) roots.push_back(std::sqrt(weight));
  const double root_factor = roots.empty() ? 1 : unit_scale(std::ranges::max(roots));
  for (double& root : roots) root *= root_factor;
  ScaledMatrix h{given_h, roots}, t{given_t, roots};
  // Each target is a problem of its own, and so has its own scale.
  Matrix target_factors = t.column_maxima(team);
  for (Index m = 0; m < t.cols(); ++m)
    target_factors(m, 0) = unit_factor(target_factors.row_range(m, 1));
  t.column_factors = {target_factors.data, std::size_t(t.cols())};
  Penalties penalties(team, alphas, root_factor, Recorder(trace, h.cols()));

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
  h.factor = unit_factor(h.column_maxima(team));
  if (std::abs(std::ilogb(h.factor)) > tolerance::kMostScaleBits / 2) {
    try_corrected("cholesky", Precision::kFloat64);
  }
  penalties.attempt("householder", kAlwaysApplies, h, t, [&](std::span<const double> open) {
    if (require_bytes) require_bytes(bytes.householder);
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
  const Matrix maxima = a.column_maxima(team);
  a.factor = unit_factor(maxima);
  Matrix inverse = a.transposed().whole(team);
  if (invert_nonzero_by_gram(team, inverse, maxima, rcond)) {
    recorder.add("gram", Verdict::kSolved, "H has full rank, and the inverse passes its check");
  } else {
    recorder.add("gram", Verdict::kRefused, "H is too ill-conditioned, or near the cutoff");
    inverse = {};
    inverse = TwoSided::of_tall(team, a.whole(team), rcond).pseudo_inverse();
    recorder.add("householder", Verdict::kSolved, kAlwaysApplies);
  }
  shift(team, inverse, [bits = std::ilogb(a.factor)](Index) { return bits; });
  return inverse;
}

SolveBytes solve_bytes(Index rows, Index cols, Index n_targets, Index n_penalties) {
  require_svd_order(std::min(rows, cols));  // the last resort, which should not fail hours later
  const double order = double(std::min(rows, cols)), length = double(std::max(rows, cols));
  const double width = double(n_targets + 1), count = double(n_penalties);
  const double block = std::min(length, kBlockBound) * (order + width);
  // The weights for each penalty, and an index and a root for each row.
  const double both = block + 2 * double(cols) * width * count + 2 * length;
  const double factors = n_penalties <= kMostFactors ? count : 1;
  const double iterates =
      (4 * order + (rows < cols ? 0 : std::min<double>(length, tuning::kPassRows))) * width * count;
  const bool summed = rows >= tuning::kSummedRowsPerColumn * cols;
  const double copies = summed ? 2 * block : double(rows) * double(cols) + 3 * length * width;
  return {sizeof(double) * (both + (factors + 1) * order * order + iterates),
          sizeof(double) * (both + kSquares * order * order + copies)};
}

// The reflectors and the result, and the small matrices.
double pseudo_inverse_bytes(Index rows, Index cols) {
  const Index order = std::min(rows, cols);
  require_svd_order(order);
  return sizeof(double) * double(order) *
         (2 * double(std::max(rows, cols)) + kSquares * double(order));
}

}  // namespace fastelm::solver
