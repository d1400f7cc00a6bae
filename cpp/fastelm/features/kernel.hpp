// Kernel neurons: k(x, c) for each of some centres c.
#pragma once

#include "fastelm/features/neurons.hpp"

namespace fastelm {

// The kernels of scikit-learn's `pairwise_kernels`.
enum class KernelKind {
  kRbf,           // exp(-gamma |x - c|^2)
  kLaplacian,     // exp(-gamma |x - c|), in the 1-norm
  kLinear,        // x.c
  kPolynomial,    // (gamma x.c + coef0)^degree
  kSigmoid,       // tanh(gamma x.c + coef0)
  kCosine,        // x.c / (|x| |c|)
  kAdditiveChi2,  // -sum (x - c)^2 / (x + c), with a negative entry of x taken as zero
  kChi2,          // the exponential of gamma times that
};

// Each kind reads only the parameters that are in its formula.
struct Kernel {
  KernelKind kind;
  double gamma;
  Index degree;
  double coef0;

  // Whether no matrix of this kernel can have a negative eigenvalue.
  bool is_semidefinite() const;
};

// The centres (d x L) as the neurons read them, L x d: with their share of gamma, or of unit length
// for the cosine. Throws std::invalid_argument for a negative one under a chi-squared kernel.
Matrix prepared_centres(const Kernel& kernel, ConstView centres);

// `prepared` must outlive them.
class KernelNeurons final : public Neurons {
 public:
  KernelNeurons(const Kernel& kernel, ConstView prepared);

  Index n_inputs() const override { return centres_.cols; }
  Index count() const override { return centres_.rows; }
  void fill(ConstView x, View out) const override;

 private:
  void fill_from_products(ConstView u, View out) const;

  Kernel kernel_;
  ConstView centres_;
  std::vector<double> constants_;
  Activation activation_;
};

}  // namespace fastelm
