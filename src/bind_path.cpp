#include <pybind11/functional.h>

#include "fastelm/solver/path.hpp"
#include "plain_passes.hpp"
#include "training_rows.hpp"

namespace fastelm::python::for_path {
namespace {

using solver::Advance, solver::Routes, solver::Scored, solver::Shape, solver::SummaryPass,
    solver::Trace;

// A request that owns its lists.
struct Request {
  solver::Request view(Advance advance = [](double) {}) const {
    return {widths,  alphas, fit_intercept, fold_by_fold, routes, std::move(advance),
            dropout, scored};
  }

  std::vector<Index> widths;
  std::vector<double> alphas;
  bool fit_intercept, fold_by_fold;
  Routes routes;
  std::vector<double> dropout;
  Scored scored;
};

solver::Receiver calling(const py::function& receive) {
  return [&receive](solver::HeldOut piece) {
    const py::gil_scoped_acquire acquire;
    receive(piece.penalties, py::array(std::ssize(piece.places), piece.places.data()),
            to_array(std::move(piece.outputs)), piece.trained_fold);
  };
}

// Blocks that Python's functions reach. Each step that they get gives one summary.
class RemoteBlocks final : public solver::Blocks {
 public:
  RemoteBlocks(py::function first_summary, py::function summaries, py::function hold_out)
      : first_summary_(first_summary), summaries_(summaries), hold_out_(hold_out) {}

  std::vector<Summary> summarise(Team&, const SummaryPass& pass, const Advance& advance) override {
    const py::gil_scoped_acquire acquire;
    std::vector<Summary> result;
    const py::dict whole = to_plain(pass);
    if (pass.kind == SummaryPass::Kind::kPilot) {
      result.push_back(summary_from(first_summary_(whole)));
      return result;
    }
    py::list steps;
    if (pass.kind == SummaryPass::Kind::kSketch) {
      steps.append(whole);
    } else {
      for (Index group : pass.groups) {
        steps.append(whole | py::dict("groups"_a = std::vector{group}));
      }
    }
    const double bytes_each = sizeof(double) * double(pass.origin.rows * pass.origin.rows) / 2;
    const py::list found = summaries_(steps, bytes_each, advance);
    while (!found.empty()) result.push_back(summary_from(found.attr("pop")(0)));
    return result;
  }

  std::vector<double> hold_out(Team&, const solver::OutputPass& pass,
                               const Advance& advance) override {
    const py::gil_scoped_acquire acquire;
    return hold_out_(to_plain(pass), advance).cast<std::vector<double>>();
  }

 private:
  py::function first_summary_, summaries_, hold_out_;
};

// Rows of a source, each with its fold.
struct FoldedRows {
  FoldedRows(const TrainingRows& source, const Array<Index>& some, const Array<Index>& folds)
      : rows(chosen_rows(source.mapped.x(), some)), fold_ids(elements(folds)) {
    require(rows.size() == fold_ids.size(), "each row needs a fold");
  }
  std::vector<Index> rows;
  Indices fold_ids;
};

auto cv_path(Team& team, const UserMatrix& h, const Array<>& t,
             const std::optional<Array<>>& weights, const Array<Index>& fold_ids,
             const Request& request) {
  require(!request.widths.empty() && request.widths.back() == h.n_columns &&
              view(t).rows == h.n_rows && fold_ids.size() == h.n_rows &&
              (!weights || weights->size() == h.n_rows),
          "H, T, the weights, the folds and the widths do not belong together");
  const solver::PathRequest path{view(t),
                                 request.widths,
                                 elements(fold_ids),
                                 request.alphas,
                                 weights ? elements(*weights) : std::span<const double>(),
                                 request.fit_intercept,
                                 request.routes};
  solver::Path result = without_gil([&] {
    // An H that lies as the routes hold it can be borrowed.
    if (h.doubles && h.row_stride == 1 && h.column_stride >= h.n_rows) {
      const ConstView matrix{h.doubles, h.n_rows, h.n_columns, h.column_stride};
      return solver::cv_path(team, solver::Hidden::borrowed(matrix), path);
    }
    return solver::cv_path(team, GivenRows(h, path.t, path.weights), first_indices(h.n_rows), path);
  });
  return std::pair(to_array(std::move(result.outputs)), result.trace);
}

Trace cross_validate(Team& team, const TrainingRows& source, const Array<Index>& rows,
                     const Array<Index>& fold_ids, const Request& request,
                     const py::function& receive, const Advance& advance) {
  const FoldedRows folded(source, rows, fold_ids);
  return without_gil([&] {
    return solver::cross_validate(team, source.examples, folded.rows, folded.fold_ids,
                                  request.view(advance), calling(receive));
  });
}

Trace cross_validate_blocks(Team& team, const Shape& shape, const Request& request,
                            py::function first_summary, py::function summaries,
                            py::function hold_out, const Advance& advance) {
  RemoteBlocks blocks(first_summary, summaries, hold_out);
  return without_gil(
      [&] { return solver::cross_validate(team, blocks, shape, request.view(advance)); });
}

py::dict summarise_block(Team& team, const TrainingRows& source, const Array<Index>& rows,
                         const Array<Index>& fold_ids, Index first_place, const py::dict& step) {
  const FoldedRows folded(source, rows, fold_ids);
  solver::LocalBlocks block(source.examples, folded.rows, folded.fold_ids, {}, first_place);
  const SummaryPass pass = summary_pass_from(step);
  return to_plain(without_gil([&] { return block.summarise(team, pass, [](double) {}); }).at(0));
}

py::dict merge_summaries(Team& team, const py::dict& a, const py::dict& b) {
  Summary total = summary_from(a);
  const Summary other = summary_from(b);
  without_gil([&] { absorb(team, total, other); });
  return to_plain(total);
}

auto hold_out_block(Team& team, const TrainingRows& source, const Array<Index>& rows,
                    const Array<Index>& fold_ids, const py::dict& step,
                    const py::function& receive) {
  const FoldedRows folded(source, rows, fold_ids);
  solver::LocalBlocks block(source.examples, folded.rows, folded.fold_ids, calling(receive));
  const solver::OutputPass pass = output_pass_from(step);
  return without_gil([&] { return block.hold_out(team, pass, [](double) {}); });
}

const Bindings bindings([](py::module_& m) {
  py::enum_<Routes>(m, "Routes")
      .value("cheapest", Routes::kCheapest)
      .value("any", Routes::kAny)
      .value("streamed", Routes::kStreamed);
  py::enum_<Scored>(m, "Scored")
      .value("held_out", Scored::kHeldOut)
      .value("training", Scored::kTraining);
  py::class_<Request>(m, "Request")
      .def(py::init<std::vector<Index>, std::vector<double>, bool, bool, Routes,
                    std::vector<double>, Scored>(),
           "widths"_a, "alphas"_a, "fit_intercept"_a, "fold_by_fold"_a, "routes"_a,
           "dropout"_a = std::vector<double>(), "scored"_a = Scored::kHeldOut);
  py::class_<Shape>(m, "Shape").def(py::init<Index, std::vector<Index>, Index, Index>());
  m.def("footprint", [](const Shape& shape, const Request& request, int threads) {
    const auto [bytes, piece_values] = solver::footprint(shape, request.view(), threads);
    return std::pair(bytes, piece_values);
  });
  m.def("cv_path", cv_path, "team"_a, "h"_a, "t"_a.noconvert(), "weights"_a, "fold_ids"_a,
        "request"_a);
  m.def("cross_validate", cross_validate);
  m.def("cross_validate_blocks", cross_validate_blocks);
  m.def("summarise_block", summarise_block);
  m.def("merge_summaries", merge_summaries);
  m.def("hold_out_block", hold_out_block);
});

}  // namespace
}  // namespace fastelm::python::for_path
