// Kernel neurons, k(x, c) for each of some centres c, and the whitening that turns a kernel's
// penalty into an ordinary ridge.
#pragma once

#include "fastelm/features/neurons.hpp"

namespace fastelm {

// A kernel's width is taken into its arguments: u = factor x, and v = factor c.
enum class Kernel {
  kPolynomial,    // (u.v + constant)^degree
  kSigmoid,       // tanh(u.v + constant)
  kCosine,        // u.v / |u|, for v of unit length
  kRbf,           // exp(-|u - v|^2)
  kLaplacian,     // exp(-|u - v|), in the 1-norm
  kAdditiveChi2,  // -sum (u - v)^2 / (u + v), with a negative entry of u taken as zero
  kChi2,          // the exponential of that
};

struct KernelFormula {
  Kernel kernel;
  double factor, constant;
  Index degree;
};

// `centres` has a row v for each neuron, and must outlive them.
class KernelNeurons final : public Neurons {
 public:
  KernelNeurons(const KernelFormula& formula, ConstView centres);

  Index n_inputs() const override { return centres_.cols; }
  Index count() const override { return centres_.rows; }
  void fill(ConstView x, View out) const override;

 private:
  void fill_from_products(ConstView u, View out) const;

  KernelFormula formula_;
  ConstView centres_;
  std::vector<double> constants_;
  Activation activation_;
};

// h R^-1, for the outputs h of other neurons and an upper triangular R, which must outlive these.
// If R'R is the centres' own kernel matrix, they are the Nystrom features of the kernel. They call
// BLAS, and so serve for fitting alone; the fitted weights take R^-1 in.
class WhitenedNeurons final : public Neurons {
 public:
  WhitenedNeurons(std::shared_ptr<const Neurons> inner, ConstView triangle);

  Index n_inputs() const override { return inner_->n_inputs(); }
  Index count() const override { return inner_->count(); }
  void fill(ConstView x, View out) const override;

 private:
  std::shared_ptr<const Neurons> inner_;
  ConstView triangle_;
};

}  // namespace fastelm
