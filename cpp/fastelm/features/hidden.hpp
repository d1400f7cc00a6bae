// The hidden layer H = f(X W + b), for X (N x d), W (d x L) and T float or double.
//
// Views of X and W are transposed, which is how NumPy's C order looks to a column-major view. Each
// entry of H depends on its own row and neuron alone, to the last bit: not on the other rows, the
// width of the layer, the storage, the blocks or the threads.
#pragma once

#include <stdexcept>

#include "fastelm/features/activation.hpp"
#include "fastelm/features/user_matrix.hpp"
#include "fastelm/linalg/matrix.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

// X W + b or H holds a NaN or an infinity. One in X always leads to this.
struct HiddenOverflow : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

template <class T>
struct Layer {
  BasicView<const T> weights_transposed;  // L x d
  const T* biases;                        // L
  const T* slopes;                        // L, or null; only rrelu reads them
  Activation activation;

  Index n_neurons() const { return weights_transposed.rows; }
  Index n_features() const { return weights_transposed.cols; }
  Layer neurons(Index first, Index count) const {
    return {weights_transposed.row_range(first, count), biases + first,
            slopes ? slopes + first : nullptr, activation};
  }
};

// A caller's layer, read where it lies. W (d x L) is dense, holds T, and may have any strides.
template <class T>
struct UserLayer {
  UserMatrix weights;
  const T *biases, *slopes;  // L each, or null
  const Activation& activation;

  static UserLayer of(const Layer<T>& layer);
};

enum class HiddenOrder {
  kColumnPerNeuron,  // `out` is H, N x L: NumPy's Fortran order.
  kColumnPerSample,  // `out` is H', L x N: NumPy's C order.
};

// One block on the calling thread, with no BLAS: the product, then bias,
// activation and the check for overflow in one pass. It is fastest while `out` fits the
// second-level cache and has at least 48 columns. Throws HiddenOverflow.
template <class T>
void hidden_block(const Layer<T>& layer, BasicView<const T> x_transposed, HiddenOrder order,
                  BasicView<T> out);

// The same for an X of T in any layout, dense or sparse.
template <class T>
void hidden_block(const UserLayer<T>& layer, const UserMatrix& x, HiddenOrder order,
                  BasicView<T> out);

// Both for a matrix of any size, cut into such blocks and shared among the team.
template <class T>
void hidden(Team& team, const Layer<T>& layer, BasicView<const T> x_transposed, HiddenOrder order,
            BasicView<T> out);
template <class T>
void hidden(Team& team, const UserLayer<T>& layer, const UserMatrix& x, HiddenOrder order,
            BasicView<T> out);

}  // namespace fastelm
