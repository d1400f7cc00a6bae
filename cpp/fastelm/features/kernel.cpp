#include "fastelm/features/kernel.hpp"

#include <cmath>

#include "fastelm/features/radial.hpp"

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

// Both arguments of a kernel are multiplied by a power of gamma, after which its formula needs
// none.
Matrix with_gamma_taken_in(const Kernel& kernel, ConstView x) {
  using enum KernelKind;
  Matrix u = copy_of(x);
  const KernelKind kind = kernel.kind;
  if (kind == kRbf || kind == kPolynomial || kind == kSigmoid) scale(u, std::sqrt(kernel.gamma));
  if (kind == kLaplacian || kind == kChi2) scale(u, kernel.gamma);
  if (kind == kCosine) normalise_columns(u);
  return u;
}

bool has_constant(KernelKind kind) {
  return kind == KernelKind::kPolynomial || kind == KernelKind::kSigmoid;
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

bool Kernel::is_semidefinite() const {
  if (kind == KernelKind::kPolynomial) return coef0 >= 0;
  return kind != KernelKind::kSigmoid && kind != KernelKind::kAdditiveChi2;
}

Matrix prepared_centres(const Kernel& kernel, ConstView centres) {
  if (kernel.kind == KernelKind::kChi2 || kernel.kind == KernelKind::kAdditiveChi2) {
    for (Index c = 0; c < centres.cols; ++c) {
      if (*std::min_element(centres.column(c), centres.column(c) + centres.rows) >= 0) continue;
      throw std::invalid_argument(
          "a chi2 kernel takes no negative features; use scale='minmax', or scale=None if X has "
          "none");
    }
  }
  return transposed(with_gamma_taken_in(kernel, centres));
}

KernelNeurons::KernelNeurons(const Kernel& kernel, ConstView prepared)
    : kernel_(kernel),
      centres_(prepared),
      constants_(prepared.rows, has_constant(kernel.kind) ? kernel.coef0 : 0),
      activation_(kernel.kind == KernelKind::kSigmoid ? "tanh" : "identity") {
  if (prepared.empty()) throw std::invalid_argument("a kernel needs at least one centre");
}

void KernelNeurons::fill(ConstView x, View out) const {
  const Matrix u = with_gamma_taken_in(kernel_, x);
  switch (kernel_.kind) {
    case KernelKind::kLinear:
    case KernelKind::kCosine:
    case KernelKind::kPolynomial:
    case KernelKind::kSigmoid:
      fill_from_products(u, out);
      break;
    case KernelKind::kRbf:
      radial_block<double>(centres_, Norm::kSquaredEuclidean, u, out);
      break;
    case KernelKind::kLaplacian:
      radial_block<double>(centres_, Norm::kManhattan, u, out);
      break;
    case KernelKind::kAdditiveChi2:
    case KernelKind::kChi2:
      chi_squared(centres_, u, kernel_.kind == KernelKind::kChi2, out);
  }
  if (!std::isfinite(max_abs(out))) overflow();
}

// u.c + coef0 is the sum of a layer whose weights are the centres.
void KernelNeurons::fill_from_products(ConstView u, View out) const {
  try {
    LayerNeurons({centres_, constants_.data(), nullptr, activation_}).fill(u, out);
  } catch (const HiddenOverflow&) {
    overflow();
  }
  if (kernel_.kind == KernelKind::kPolynomial) raise_to(kernel_.degree, out);
}

}  // namespace fastelm
