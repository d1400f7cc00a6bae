#include "bindings.hpp"
#include "fastelm/linalg/blas.hpp"
#include "fastelm/runtime/errors.hpp"

using namespace fastelm;

namespace {

void raise_pending_signal() {
  const py::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const NoConvergence& error) {
    py::set_error(py::module_::import("numpy.linalg").attr("LinAlgError"), error.what());
  } catch (const TooLarge& error) {
    py::set_error(PyExc_MemoryError, error.what());
  } catch (const std::bad_alloc&) {
    py::set_error(PyExc_MemoryError, "out of memory; use fewer neurons, rows or threads");
  }
}

}  // namespace

PYBIND11_MODULE(_core, m) {
  const py::object address = py::module_::import("fastelm._blas").attr("address");
  blas::bind([&](const char* name) {
    return reinterpret_cast<void*>(address(name).cast<std::uintptr_t>());
  });

  py::register_local_exception<Cancelled>(m, "Cancelled");
  py::register_local_exception_translator(translate);

  py::class_<Team>(m, "Team")
      .def(py::init([](int threads, bool handles_signals) {
        return std::make_unique<Team>(threads, handles_signals ? raise_pending_signal : nullptr);
      }))
      .def_property("threads", &Team::threads, &Team::set_threads)
      .def("cancel", &Team::cancel);

  m.def("limit_workers_with", [](std::uintptr_t set_count) {
    limit_workers_with(reinterpret_cast<int (*)(int)>(set_count));
  });

  m.attr("openmp_version") = openmp_version();
#ifdef __clang__
  m.attr("compiler") = __VERSION__;
#else
  m.attr("compiler") = "GCC " __VERSION__;  // unlike Clang's, its version omits its name
#endif
  for (auto bind : python::Bindings::all()) bind(m);
}
