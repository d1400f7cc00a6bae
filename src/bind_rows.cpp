#include "fastelm/rows/related.hpp"
#include "fastelm/rows/statistics.hpp"
#include "fastelm/rows/wild.hpp"
#include "features.hpp"

namespace fastelm::python::for_rows {
namespace {

template <class T>
std::span<const T> each_of(Index count, const Array<T>& values) {
  require(values.size() == count && count > 0, "expected one value for each row or column of X");
  return elements(values);
}

template <class T>
std::span<const T> each_of(Index count, const std::optional<Array<T>>& values) {
  return values ? each_of(count, *values) : std::span<const T>();
}

template <class T>
Array<T> as_array(const std::vector<T>& values) {
  return Array<T>(std::ssize(values), values.data());
}

Array<> statistics(Team& team, const UserMatrix& x, const Array<>& weights) {
  require(x.n_columns > 0, "expected at least one column");
  const auto each = each_of(x.n_rows, weights);
  return to_array(without_gil([&] { return column_statistics(team, x, each); }));
}

std::vector<WildColumn> wild(Team& team, const UserMatrix& x, const std::optional<Array<>>& weights,
                             const Array<>& minimum, const Array<>& maximum, double scattered,
                             double one_value) {
  require(std::max(scattered, one_value) <= 0.2, "wild cells are a small share of a column");
  const auto each = each_of(x.n_rows, weights);
  const auto low = each_of(x.n_columns, minimum), high = each_of(x.n_columns, maximum);
  return without_gil(
      [&] { return wild_columns(team, x, each, low, high, {scattered, one_value}); });
}

Array<Index> overlaps(const UserMatrix& x, const Array<>& weights) {
  const auto each = each_of(x.n_rows, weights);
  return as_array(without_gil([&] { return latest_overlaps(x, each); }));
}

py::tuple fingerprint(Team& team, const UserMatrix& x, const std::optional<Array<Index>>& rows,
                      const Array<>& offset, const Array<>& spread, const Array<Index>& overlaps,
                      const Array<Index>& sources) {
  const Index d = x.n_columns;
  const std::vector<Index> chosen = chosen_rows(x, rows);
  const std::vector<Index> fields = fields_of(each_of(d, overlaps), each_of(d, sources));
  const auto offsets = each_of(d, offset), spreads = each_of(d, spread);
  Fingerprints prints =
      without_gil([&] { return fingerprints(team, x, chosen, offsets, spreads, fields); });
  return py::make_tuple(to_array(std::move(prints.points)), to_array(std::move(prints.keys)));
}

py::tuple related(Team& team, const Array<float>& points, const Array<std::uint32_t>& keys,
                  const Array<>& counts, const std::optional<Array<Index>>& targets,
                  bool classifies, const std::optional<Array<Index>>& groups, double least_share) {
  const Index n = view(keys).rows;
  require(view(points).rows == kPointDimensions && view(points).cols == n,
          "expected a fingerprint for each row");
  const Records records{view(points),          view(keys),
                        each_of(n, counts),    each_of(n, targets),
                        classifies && targets, each_of(n, groups)};
  const Related found = without_gil([&] { return related_rows(team, records, least_share); });
  return py::make_tuple(as_array(found.leaders),
                        py::array(py::dtype::of<bool>(), n, found.by_chance.data()));
}

const Bindings bindings([](py::module_& m) {
  m.def("column_statistics", statistics);
  py::class_<WildColumn>(m, "WildColumn")
      .def_readonly("column", &WildColumn::column)
      .def_readonly("low", &WildColumn::low)
      .def_readonly("high", &WildColumn::high)
      .def_readonly("median", &WildColumn::median)
      .def_readonly("n_below", &WildColumn::n_below)
      .def_readonly("n_above", &WildColumn::n_above);
  m.def("wild_columns", wild);
  m.attr("void_ranges") = kVoidRanges;
  m.attr("least_rows_for_wild") = kLeastRowsForWild;
  m.def("latest_overlaps", overlaps);
  m.def("fingerprints", fingerprint);
  m.def("related_rows", related);
});

}  // namespace
}  // namespace fastelm::python::for_rows
