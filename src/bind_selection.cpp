#include "column_statistics.hpp"
#include "fastelm/selection/formulas.hpp"
#include "fastelm/selection/sharing.hpp"

namespace fastelm::python::for_selection {
namespace {

using namespace statistics_tuple;
using selection::Formula, selection::Truth;

template <class T = double>
using Optional = std::optional<Array<T>>;

// The truth crosses as a tuple of its fields.
using TruthFields = std::tuple<Array<Index>, Optional<Index>, Optional<>, Optional<>, Optional<>>;

template <class T>
std::span<const T> any_elements(const Optional<T>& values) {
  return values ? elements(*values) : std::span<const T>();
}

Truth truth_of(const TruthFields& fields) {
  const auto& [fold_sizes, labels, numbers, units, weights] = fields;
  return {elements(fold_sizes), any_elements(labels), numbers ? view(*numbers) : ConstView(),
          any_elements(units), any_elements(weights)};
}

py::list to_list(selection::Tallies tallies) {
  py::list arrays;
  for (Matrix& each : tallies) arrays.append(to_array(std::move(each)));
  return arrays;
}

py::list tally(Team& team, const std::vector<Formula>& formulas, const TruthFields& fields,
               const Array<>& outputs) {
  const Truth truth = truth_of(fields);
  const ConstView values = view(outputs);
  return to_list(without_gil([&] { return selection::tally(team, formulas, truth, values); }));
}

py::list settle_and_tally(Team& team, const std::vector<Formula>& formulas,
                          const TruthFields& fields, Array<>& outputs) {
  const Truth truth = truth_of(fields);
  const View values = mutable_view(outputs);
  return to_list(
      without_gil([&] { return selection::settle_and_tally(team, formulas, truth, values); }));
}

Array<> finish(const Formula& formula, const TruthFields& fields, const Array<>& total) {
  return to_array(selection::finish(formula, truth_of(fields), view(total)));
}

std::vector<bool> folds_apart(const Statistics& whole, const py::function& by_part,
                              const Optional<bool>& indicators, const py::function& extreme_rows,
                              const std::vector<Array<Index>>& wild_rows, Index least_wild_rows,
                              const Array<Index>& fold_ids, const Array<>& weights, Scale scale,
                              bool classifies) {
  const Index d = n_columns(whole), n_rows = fold_ids.size();
  const auto rows_in = [&](const Array<Index>& rows) {
    for (Index row : elements(rows)) require(row >= 0 && row < n_rows, "a row is not in X");
    return elements(rows);
  };
  selection::Columns columns{from_python(whole, d),
                             [&](Indices parts, const selection::Columns::Listener& tell) {
                               for (py::handle each : by_part(Array<Index>(n_rows, parts.data()))) {
                                 tell(from_python(each.cast<Statistics>(), d));
                               }
                             },
                             [&] {
                               const Array<Index> found = extreme_rows();
                               const Indices rows = rows_in(found);
                               return std::vector(rows.begin(), rows.end());
                             },
                             each_of(d, indicators)};
  for (const Array<Index>& rows : wild_rows) columns.wild_rows.push_back(rows_in(rows));
  columns.least_wild_rows = least_wild_rows;
  const auto each = each_of(n_rows, weights);
  require(std::ranges::min(elements(fold_ids)) >= 0, "each row needs a fold");
  return selection::folds_apart(columns, elements(fold_ids), each, scale, classifies);
}

const Bindings bindings([](py::module_& m) {
  using State = std::tuple<int, int, Index>;
  py::class_<Formula>(m, "Formula")
      .def_static("named", Formula::named)
      .def_static("smoothed_accuracy", [] { return Formula{Formula::Kind::kSmoothedAccuracy}; })
      .def_property_readonly("is_additive", &Formula::is_additive)
      .def_property_readonly("takes_probabilities", &Formula::takes_probabilities)
      .def("finish", finish)
      .def(py::pickle(
          [](const Formula& f) { return State(int(f.kind), int(f.average), f.positive); },
          [](const State& state) {
            const auto [kind, average, positive] = state;
            return Formula{Formula::Kind(kind), Formula::Average(average), positive};
          }));
  m.def("tally", tally);
  m.def("settle_and_tally", settle_and_tally, "team"_a, "formulas"_a, "truth"_a,
        "outputs"_a.noconvert());
  m.def("folds_apart", folds_apart);
});

}  // namespace
}  // namespace fastelm::python::for_selection
