#include "guided.hpp"

py::object fastelm::python::describe(std::span<const guided::Response>) { return py::none(); }
