#include "fastelm/features/kernel.hpp"

#include <cmath>

#include "fastelm/features/radial.hpp"
#include "fastelm/linalg/blas.hpp"

namespace fastelm {
namespace {

[[noreturn]] void overflow() {
  throw HiddenOverflow("the kernel overflows; scale the features, or lower gamma or degree");
}

void normalise_columns(View u) {
  for (Index i = 0; i < u.cols; ++i) {
    const View column = u.columns(i, 1);
    const double largest = max_abs(column);
    if (largest == 0) continue;
    for (Index j = 0; j < u.rows; ++j) u(j, i) /= largest;  // so that no square overflows
    scale(column, 1 / std::sqrt(sum_squares(column)));
  }
}

// By repeated squaring, a column at a time so that the loops over elements are vectorised.
void raise_to(Index degree, View a) {
  std::vector<double> base(a.rows);
  for (Index i = 0; i < a.cols; ++i) {
    double* power = a.column(i);
    std::copy_n(power, a.rows, base.data());
    for (Index left = degree - 1; left > 0; left /= 2) {
      for (Index c = 0; c < a.rows && left % 2 == 1; ++c) power[c] *= base[c];
      for (double& value : base) value *= value;
    }
  }
}

void chi_squared(ConstView centres, ConstView u, bool exponential, View out) {
  constexpr double kTiny = std::numeric_limits<double>::min();  // makes 0 / 0 a zero
  fill(out, 0);
  for (Index i = 0; i < u.cols; ++i) {
    double* sum = out.column(i);
    for (Index j = 0; j < u.rows; ++j) {
      const double x = std::max(u(j, i), 0.0), *v = centres.column(j);
      for (Index c = 0; c < out.rows; ++c) sum[c] -= (x - v[c]) * (x - v[c]) / (x + v[c] + kTiny);
    }
    for (Index c = 0; c < out.rows && exponential; ++c) sum[c] = std::exp(sum[c]);
  }
}

}  // namespace

KernelNeurons::KernelNeurons(const KernelFormula& formula, ConstView centres)
    : formula_(formula),
      centres_(centres),
      constants_(centres.rows, formula.constant),
      activation_(formula.kernel == Kernel::kSigmoid ? "tanh" : "identity") {
  if (centres.empty()) throw std::invalid_argument("a kernel needs at least one centre");
}

void KernelNeurons::fill(ConstView x, View out) const {
  Matrix u = copy_of(x);
  scale(u, formula_.factor);
  switch (formula_.kernel) {
    case Kernel::kCosine:
      normalise_columns(u);
      [[fallthrough]];
    case Kernel::kPolynomial:
    case Kernel::kSigmoid:
      fill_from_products(u, out);
      break;
    case Kernel::kRbf:
      radial_block<double>(centres_, Norm::kSquaredEuclidean, u, out);
      break;
    case Kernel::kLaplacian:
      radial_block<double>(centres_, Norm::kManhattan, u, out);
      break;
    case Kernel::kAdditiveChi2:
    case Kernel::kChi2:
      chi_squared(centres_, u, formula_.kernel == Kernel::kChi2, out);
  }
  if (!std::isfinite(max_abs(out))) overflow();
}

// u.v + constant is the sum of a layer whose weights are the centres.
void KernelNeurons::fill_from_products(ConstView u, View out) const {
  try {
    LayerNeurons({centres_, constants_.data(), nullptr, activation_}).fill(u, out);
  } catch (const HiddenOverflow&) {
    overflow();
  }
  if (formula_.degree > 1) raise_to(formula_.degree, out);
}

WhitenedNeurons::WhitenedNeurons(std::shared_ptr<const Neurons> inner, ConstView triangle)
    : inner_(std::move(inner)), triangle_(triangle) {
  if (triangle.rows != count() || triangle.cols != count()) {
    throw std::invalid_argument("whitening needs a triangle with a row and a column per neuron");
  }
}

void WhitenedNeurons::fill(ConstView x, View out) const {
  inner_->fill(x, out);
  blas::trsm(Side::Left, triangle_, Op::T, out);
}

}  // namespace fastelm
