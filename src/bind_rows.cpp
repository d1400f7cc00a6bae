#include "column_statistics.hpp"
#include "fastelm/rows/copies.hpp"
#include "fastelm/rows/scaler.hpp"
#include "fastelm/rows/wild.hpp"

namespace fastelm::python::for_rows {
namespace {

using namespace statistics_tuple;

template <class T = double>
using Optional = std::optional<Array<T>>;

Statistics merged_statistics(const Statistics& a, const Statistics& b) {
  return to_python(merged(from_python(a, n_columns(a)), from_python(b, n_columns(a))));
}

Statistics statistics(Team& team, const UserMatrix& x, const Array<>& weights) {
  require(x.n_columns > 0, "expected at least one column");
  const auto each = each_of(x.n_rows, weights);
  return to_python(without_gil([&] { return column_statistics(team, x, each); }));
}

Scaler fit_scaler(Team& team, const UserMatrix& x, const Array<>& weights, Scale scale,
                  const Optional<bool>& indicators) {
  require(x.n_columns > 0, "expected at least one column");
  const auto each = each_of(x.n_rows, weights);
  const auto marks = each_of(x.n_columns, indicators);
  return without_gil([&] { return Scaler::fit(team, x, each, scale, marks); });
}

Scaler scaler_of(const Statistics& fields, Scale scale, const Optional<bool>& indicators) {
  const Index d = n_columns(fields);
  return Scaler::of_statistics(from_python(fields, d), scale, each_of(d, indicators));
}

std::vector<WildColumn> wild(Team& team, const UserMatrix& x, const Optional<>& weights,
                             const Array<>& minimum, const Array<>& maximum, double scattered,
                             double one_value) {
  require(std::max(scattered, one_value) <= 0.2, "wild cells are a small share of a column");
  const auto each = each_of(x.n_rows, weights);
  const auto low = each_of(x.n_columns, minimum), high = each_of(x.n_columns, maximum);
  return without_gil(
      [&] { return wild_columns(team, x, each, low, high, {scattered, one_value}); });
}

void bind_columns(py::module_& m) {
  m.def("column_statistics", statistics);
  m.def("merged_statistics", merged_statistics);
  py::enum_<Scale>(m, "Scale")
      .value("none", Scale::kNone)
      .value("standard", Scale::kStandard)
      .value("minmax", Scale::kMinMax)
      .value("robust", Scale::kRobust)
      .value("l2", Scale::kL2);
  py::class_<Scaler>(m, "Scaler")
      .def_property_readonly("offset", [](const Scaler& s) { return vector_array(s.offset); })
      .def_property_readonly("spread", [](const Scaler& s) { return vector_array(s.spread); });
  m.def("fit_scaler", fit_scaler);
  m.def("scaler_of_statistics", scaler_of);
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
}

// Observations cross as a tuple: the weights, labels, numbers (M, N) and groups.
using Observed = std::tuple<Array<>, Optional<Index>, Optional<>, Optional<Index>>;

Observations observations_of(const Observed& fields, Index n_rows) {
  const auto& [weights, labels, numbers, groups] = fields;
  const ConstView targets = numbers ? view(*numbers) : ConstView();
  require(!numbers || targets.cols == n_rows, "expected targets for each row of X");
  return {each_of(n_rows, weights), each_of(n_rows, labels), targets, each_of(n_rows, groups)};
}

py::tuple to_python(const Related& related) {
  const py::array by_chance(py::dtype::of<bool>(), std::ssize(related.by_chance),
                            related.by_chance.data());
  return py::make_tuple(vector_array(related.leaders), by_chance);
}

Array<Index> overlaps(const UserMatrix& x, const Array<>& weights) {
  const auto each = each_of(x.n_rows, weights);
  return vector_array(without_gil([&] { return latest_overlaps(x, each); }));
}

py::tuple fingerprint(Team& team, const UserMatrix& x, const Optional<Index>& rows,
                      const Statistics& fields, const Array<Index>& overlaps,
                      const Optional<Index>& sources) {
  const std::vector<Index> chosen = chosen_rows(x, rows);
  const ColumnStatistics whole = from_python(fields, x.n_columns);
  const Indices latest = each_of(x.n_columns, overlaps), origins = each_of(x.n_columns, sources);
  Fingerprints prints =
      without_gil([&] { return fingerprints(team, x, chosen, whole, latest, origins); });
  return py::make_tuple(to_array(std::move(prints.points)), to_array(std::move(prints.keys)));
}

py::tuple related_by_fingerprints(Team& team, const Array<float>& point_array,
                                  const Array<std::uint32_t>& key_array, const Observed& fields) {
  const auto points = view(point_array);
  const auto keys = view(key_array);
  require(points.rows == kPointDimensions && points.cols == keys.rows,
          "expected a fingerprint for each row");
  const Observations observations = observations_of(fields, keys.rows);
  return to_python(without_gil([&] { return find_related(team, points, keys, observations); }));
}

py::tuple related(Team& team, const UserMatrix& x, const Optional<Index>& sources,
                  const Observed& fields, const Optional<Index>& code_columns) {
  const Indices codes = code_columns ? elements(*code_columns) : Indices();
  require(std::ranges::all_of(codes, [&](Index j) { return j >= 0 && j < x.n_columns; }),
          "codes must be columns of X");
  const Indices origins = each_of(x.n_columns, sources);
  const Observations observations = observations_of(fields, x.n_rows);
  return to_python(
      without_gil([&] { return find_related(team, x, origins, observations, codes); }));
}

bool unrelated(Team& team, const UserMatrix& x, const Optional<Index>& sources,
               const Observed& fields) {
  const Indices origins = each_of(x.n_columns, sources);
  const Observations observations = observations_of(fields, x.n_rows);
  return without_gil([&] { return seem_unrelated(team, x, origins, observations); });
}

py::tuple together(const Array<Index>& leader_array, const Array<bool>& chance_array,
                   const Observed& fields) {
  const Index n = leader_array.size();
  const Indices leaders = elements(leader_array);
  require(std::ranges::all_of(leaders, [&](Index row) { return row >= 0 && row < n; }),
          "each row needs a row as its leader");
  const auto by_chance = each_of(n, chance_array);
  const HeldTogether held =
      held_together({{leaders.begin(), leaders.end()}, {by_chance.begin(), by_chance.end()}},
                    observations_of(fields, n));
  return py::make_tuple(vector_array(held.representatives), vector_array(held.held_weights));
}

const Bindings bindings([](py::module_& m) {
  bind_columns(m);
  m.def("row_counts",
        [](const Array<>& weights) { return vector_array(row_counts(elements(weights))); });
  m.def("latest_overlaps", overlaps);
  m.def("fingerprints", fingerprint);
  m.def("related_by_fingerprints", related_by_fingerprints);
  m.def("related_rows", related);
  m.def("seem_unrelated", unrelated);
  m.def("held_together", together);
});

}  // namespace
}  // namespace fastelm::python::for_rows
