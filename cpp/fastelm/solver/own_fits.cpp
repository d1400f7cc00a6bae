#include "fastelm/solver/own_fits.hpp"

#include "fastelm/solver/costs.hpp"
#include "fastelm/solver/held/row_triangle.hpp"
#include "fastelm/solver/path.hpp"
#include "fastelm/solver/streamed/progress.hpp"
#include "fastelm/solver/streamed/route.hpp"

namespace fastelm::solver {
namespace {

// The sums of many folds would take more memory than H, so the folds take turns.
Index folds_per_pass(const Shape& shape) {
  const double h_bytes = sizeof(double) * double(shape.n_rows) * double(shape.n_neurons);
  const double room = std::max(tuning::kMostSumsPerH * h_bytes, tuning::kWaitingBytes);
  const double most =
      std::min<double>(room / upper_bytes(shape.n_neurons), tuning::kMostFoldsPerPass);
  return ceil_div(shape.n_folds(), ceil_div(shape.n_folds(), std::max<Index>(1, Index(most))));
}

void stream_in_turns(Team& team, const RowSource& source, Indices rows, Indices fold_ids,
                     const Shape& shape, const Request& request, const Receiver& receive,
                     Trace& trace) {
  const Index step = folds_per_pass(shape);
  for (Index first = 0; first < shape.n_folds(); first += step) {
    std::vector<Index> ids;
    for (Index fold : fold_ids) {
      ids.push_back(fold >= first && fold < first + step ? fold - first : kAlwaysTrains);
    }
    LocalBlocks blocks(source, rows, ids, [&](HeldOut piece) {
      if (piece.trained_fold >= 0) piece.trained_fold += first;
      receive(std::move(piece));
    });
    const Shape some = shape_of(ids, shape.n_neurons, shape.n_outputs);
    Request turn = request;
    turn.advance = share_of(request.advance, double(some.n_folds()) / double(shape.n_folds()));
    std::ranges::move(cross_validate(team, blocks, some, turn), std::back_inserter(trace));
  }
}

std::pair<Part, Part> by_neurons_and_by_rows(const Shape& shape, const Request& request) {
  return Part::split(request, [&](Index p) { return row_triangles_pay(shape, request, p); });
}

}  // namespace

std::pair<Part, Part> Part::split(const Request& whole, const std::function<bool(Index)>& holds) {
  std::pair parts{Part(whole), Part(whole)};
  for (Index penalty = 0; penalty < std::ssize(whole.alphas); ++penalty) {
    Part& part = holds(penalty) ? parts.second : parts.first;
    part.places_.push_back(penalty);
    part.alphas_.push_back(whole.alphas[penalty]);
    part.dropout_.push_back(whole.rate(penalty));
  }
  return parts;
}

Request Part::request() const {
  Request part = whole_;
  part.alphas = alphas_;
  part.dropout = dropout_;
  part.advance = share_of(whole_.advance, double(alphas_.size()) / double(whole_.alphas.size()));
  return part;
}

Receiver Part::into(const Receiver& receive) const {
  return [this, &receive](HeldOut piece) {
    for (Index& penalty : piece.penalties) penalty = places_[penalty];
    receive(std::move(piece));
  };
}

void solve_own_fits(Team& team, const RowSource& source, Indices rows, Indices fold_ids,
                    const Shape& shape, const Request& request, const Receiver& receive,
                    Trace& trace) {
  const auto [by_neurons, by_rows] = by_neurons_and_by_rows(shape, request);
  if (!by_neurons.empty()) {
    stream_in_turns(team, source, rows, fold_ids, shape, by_neurons.request(),
                    by_neurons.into(receive), trace);
  }
  if (!by_rows.empty()) {
    Recorder recorder(&trace, request.widths);
    const Request own = by_rows.request();
    solve_by_row_triangles(team, load_whole(team, source, rows), fold_ids, own,
                           by_rows.into(receive));
    recorder.add("row_triangle", Verdict::kSolved, "each fold needs a factor, and H is wide",
                 own.alphas);
  }
}

double own_fits_bytes(const Shape& shape, const Request& request, int threads) {
  const auto [by_neurons, by_rows] = by_neurons_and_by_rows(shape, request);
  Shape turn = shape;
  turn.fold_sizes.resize(folds_per_pass(shape));
  return std::max(by_neurons.empty() ? 0 : streamed_bytes(turn, by_neurons.request(), threads),
                  by_rows.empty() ? 0 : row_triangle_bytes(shape, by_rows.request(), threads));
}

}  // namespace fastelm::solver
