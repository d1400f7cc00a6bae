// How NumPy arrays become views. Python arranges type and layout, so nothing is copied here.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "fastelm/linalg/matrix.hpp"
#include "fastelm/runtime/team.hpp"

namespace py = pybind11;

namespace fastelm::python {

// Column-major, like the core. Pass `a.T` for a C-ordered array, and bind it with noconvert().
template <class T = double>
using Array = py::array_t<T, py::array::f_style>;

// A vector is viewed as one column.
template <class T>
BasicView<const T> view(const Array<T>& a) {
  if (a.ndim() != 1 && a.ndim() != 2) throw std::invalid_argument("expected a vector or a matrix");
  return {a.data(), a.shape(0), a.ndim() == 2 ? a.shape(1) : 1, std::max<Index>(a.shape(0), 1)};
}

template <class T>
BasicView<T> mutable_view(Array<T>& a) {
  const BasicView<const T> shape = view(a);
  return {a.mutable_data(), shape.rows, shape.cols, shape.stride};
}

template <class T>
std::span<const T> elements(const Array<T>& a) {
  return {a.data(), std::size_t(a.size())};
}

// Hands a result to NumPy, which then owns it.
template <class T>
Array<T> to_array(BasicMatrix<T> matrix) {
  auto* owned = new BasicMatrix<T>(std::move(matrix));
  const py::capsule owner(owned, [](void* p) { delete static_cast<BasicMatrix<T>*>(p); });
  return Array<T>({owned->rows, owned->cols}, owned->data, owner);
}

template <class Work>
auto without_gil(const Work& work) {
  const py::gil_scoped_release release;
  return work();
}

// Each bind_*.cpp adds its functions to the module through one static Bindings object. It has a
// namespace of its own, since several are compiled as one.
struct Bindings {
  using Binder = void (*)(py::module_&);
  explicit Bindings(Binder binder) { all().push_back(binder); }
  static std::vector<Binder>& all() {
    static std::vector<Binder> binders;
    return binders;
  }
};

}  // namespace fastelm::python
