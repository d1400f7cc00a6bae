#include "fastelm/solver/streamed/models.hpp"
#include "fastelm/solver/streamed/whitening.hpp"
#include "training_rows.hpp"

namespace fastelm::python::for_streamed {
namespace {

using namespace solver::streamed;
using solver::streamed::Form;
using OptionalArray = std::optional<Array<>>;

Packed packed(Array<>& a) { return Packed({a.mutable_data(), std::size_t(a.size())}); }

std::vector<ConstPacked> all_packed(const std::vector<Array<>>& arrays) {
  std::vector<ConstPacked> parts;
  for (const Array<>& a : arrays) parts.emplace_back(elements(a));
  return parts;
}

ConstView square(const OptionalArray& a) {
  const ConstView matrix = a ? view(*a) : ConstView();
  require(matrix.rows == matrix.cols, "the whitener must be square");
  return matrix;
}

Indices ascending(const Array<Index>& widths) {
  const Indices sizes = elements(widths);
  require(!sizes.empty() && sizes[0] > 0 && std::ranges::is_sorted(sizes), "widths must ascend");
  return sizes;
}

auto pilot(Team& team, const TrainingRows& rows, bool intercept, const std::vector<double>& alphas,
           double total_weight) {
  Pilot result =
      without_gil([&] { return run_pilot(team, rows.examples, intercept, alphas, total_weight); });
  return std::pair(to_array(std::move(result.mean)), result.promising);
}

void sketch(Team& team, const TrainingRows& rows, const Array<>& origin, Index first_row,
            Array<>& out) {
  const View sums = mutable_view(out);
  without_gil([&] { add_to_sketch(team, rows.examples, view(origin), first_row, sums); });
}

std::optional<std::pair<Array<>, Array<>>> whiten(Team& team, const Array<>& sketch, Index n_rows,
                                                  double alpha) {
  Matrix r = without_gil([&] { return whitener(team, view(sketch), n_rows, alpha); });
  if (r.empty()) return {};
  Array<> identity(packed_size(r.rows));
  const Packed out = packed(identity);
  without_gil([&] { whiten_identity(team, r, out); });
  return std::pair(to_array(std::move(r)), identity);
}

void add(Team& team, const TrainingRows& rows, Form form, bool intercept, const Array<>& origin,
         const OptionalArray& whitener, Array<>& sums) {
  const Frame frame{form, intercept, view(origin), square(whitener), {}};
  const Packed out = packed(sums);
  without_gil([&] { add_rows(team, rows.examples, frame, out); });
}

void merge(Team& team, Array<>& sums, const std::vector<Array<>>& others) {
  const Packed out = packed(sums);
  const std::vector<ConstPacked> parts = all_packed(others);
  without_gil([&] { merge_triangles(team, out, parts); });
}

py::object solve(Team& team, const std::vector<Array<>>& sums, Form form, bool intercept,
                 const Array<>& origin, const OptionalArray& whitener,
                 const OptionalArray& identity, const Array<Index>& widths, double alpha,
                 Index n_training_rows) {
  const Frame frame{form, intercept, view(origin), square(whitener),
                    identity ? ConstPacked(elements(*identity)) : ConstPacked()};
  const std::vector<ConstPacked> parts = all_packed(sums);
  const ModelRequest request{ascending(widths), alpha, n_training_rows};
  std::optional<Models> models =
      without_gil([&] { return solve_models(team, frame, parts, request); });
  if (!models) return py::none();
  return py::make_tuple(to_array(std::move(models->weights)),
                        to_array(std::move(models->intercepts)),
                        to_array(std::move(models->allowed)));
}

auto outputs(Team& team, const UserMatrix& x, const FeatureMap& map, const Array<Index>& rows,
             const Array<Index>& widths, const std::vector<std::pair<Array<>, Array<>>>& models) {
  std::vector<ModelView> views;
  for (const auto& [weights, intercepts] : models)
    views.push_back({view(weights), view(intercepts)});
  const std::vector<Index> chosen = chosen_rows(x, rows);
  const Indices sizes = ascending(widths);
  Outputs result =
      without_gil([&] { return model_outputs(team, MappedRows(x, map), chosen, sizes, views); });
  return std::pair(to_array(std::move(result.values)), to_array(std::move(result.sizes)));
}

const Bindings bindings([](py::module_& m) {
  py::enum_<Form>(m, "SumsForm")
      .value("gram", Form::kGram)
      .value("whitened", Form::kWhitened)
      .value("triangle", Form::kTriangle);
  m.def("pilot_rows", pilot_rows);
  m.def("run_pilot", pilot);
  m.def("sketch_rows", sketch_rows);
  m.def("add_to_sketch", sketch, "team"_a, "rows"_a, "origin"_a, "first_row"_a,
        "sketch"_a.noconvert());
  m.def("whitener", whiten);
  m.def("add_to_sums", add, "team"_a, "rows"_a, "form"_a, "intercept"_a, "origin"_a, "whitener"_a,
        "sums"_a.noconvert());
  m.def("merge_triangles", merge, "team"_a, "sums"_a.noconvert(), "others"_a);
  m.def("solve_sums", solve);
  m.def("model_outputs", outputs);
});

}  // namespace
}  // namespace fastelm::python::for_streamed
