// The planner. It offers the penalties to the routes in order of their cost, and each route keeps
// only those for which its own check of accuracy passes:
//
//   streamed   plain sums, then sums whitened by a few neurons, then by all
//   last       the routes that hold H, or if it is too tall for that, streamed triangles
//
// A streamed route is skipped if holding H is expected to be quicker. A tall H in many small folds
// has a streamed route of its own. Streaming gives each fold its own factor. Where H could be held
// and the folds need that, own_fits.hpp has the plan.
#include <cmath>

#include "fastelm/solver/costs.hpp"
#include "fastelm/solver/held/held.hpp"
#include "fastelm/solver/own_fits.hpp"
#include "fastelm/solver/path.hpp"
#include "fastelm/solver/streamed/progress.hpp"
#include "fastelm/solver/streamed/route.hpp"
#include "fastelm/solver/streamed/small_folds.hpp"

namespace fastelm::solver {
namespace {

// Each attempt counts for this share of the progress that is left.
constexpr double kAttemptShare = 0.95, kSketchShare = 0.05;

bool may_hold(const Shape& shape, const Request& request) {
  return request.routes == Routes::kCheapest ? !must_stream(shape)
                                             : request.routes != Routes::kStreamed;
}

bool tries_streaming(const Shape& shape, const Request& request) {
  if (!may_hold(shape, request)) return true;
  return request.routes != Routes::kHeld &&
         streaming_pays(shape, request, std::ssize(request.alphas), 0);
}

// Returns the penalties that are left for the routes that hold H.
Penalties stream(Team& team, Blocks& blocks, const Shape& shape, const Request& request,
                 bool can_hold, Trace& trace) {
  StreamedRoutes routes(team, blocks, shape, request, trace);
  Penalties pending = first_indices(std::ssize(request.alphas));
  double left = 1;
  const auto progress = [&](double share) {
    return share_of(request.advance, std::exchange(left, left * (1 - share)) * share);
  };
  const auto pays = [&](const Penalties& some, Index depth) {
    return !some.empty() && (!can_hold || streaming_pays(shape, request, std::ssize(some), depth));
  };
  Penalties untried = routes.promising();
  const auto try_plain_sums = [&] {
    Penalties some, others;
    std::ranges::set_intersection(pending, std::exchange(untried, {}), back_inserter(some));
    if (!pays(some, 0)) return;
    std::ranges::set_difference(pending, some, back_inserter(others));
    pending.clear();
    std::ranges::merge(others, routes.by_gram(some, {}, progress(kAttemptShare)),
                       back_inserter(pending));
  };

  // A whitened pass may serve every penalty but dropout's, so plain sums come first only if they
  // may too, or if dropout needs them.
  const auto has_dropout = [&](Index penalty) { return request.rate(penalty) > 0; };
  const bool dropout_promises = std::ranges::any_of(untried, has_dropout);
  if (untried == pending || dropout_promises) try_plain_sums();
  Penalties dropping;
  std::ranges::copy_if(pending, back_inserter(dropping), has_dropout);
  std::erase_if(pending, has_dropout);
  const Index n_neurons = shape.n_neurons, few = n_neurons / tuning::kNeuronsPerWhitenerRow;
  for (Index depth : {few, n_neurons}) {
    if (depth == 0 || !pays(pending, depth)) continue;
    // The work of Householder leave-out falls with the rank, and that of the sums does not.
    Matrix whitener = routes.find_whitener(pending, depth, can_hold, progress(kSketchShare));
    if (whitener.empty()) break;
    pending = routes.by_gram(pending, std::move(whitener), progress(kAttemptShare));
    try_plain_sums();
  }
  try_plain_sums();
  if (dropout_promises && request.fit_intercept && !dropping.empty()) {
    dropping = routes.by_gram_from_zero(dropping, progress(kAttemptShare));
  }
  std::ranges::copy(dropping, back_inserter(pending));
  std::ranges::sort(pending);
  return can_hold || pending.empty() ? pending
                                     : routes.by_triangle(pending, progress(kAttemptShare));
}

void require_valid(const Shape& shape, const Request& request) {
  const Indices widths = request.widths;
  if (widths.empty() || widths[0] < 1 || widths.back() != shape.n_neurons ||
      std::ranges::adjacent_find(widths, std::greater_equal()) != widths.end()) {
    throw std::invalid_argument("the widths must ascend to the number of neurons");
  }
  const auto is_penalty = [](double alpha) { return alpha >= 0 && std::isfinite(alpha); };
  if (request.alphas.empty() || !std::ranges::all_of(request.alphas, is_penalty)) {
    throw std::invalid_argument("expected at least one penalty, each finite and not negative");
  }
  const auto is_rate = [](double rate) { return rate >= 0 && rate < 1; };
  if (!request.dropout.empty() && (request.dropout.size() != request.alphas.size() ||
                                   !std::ranges::all_of(request.dropout, is_rate))) {
    throw std::invalid_argument("expected a rate of dropout, from 0 to under 1, for each alpha");
  }
}

Request request_of(const PathRequest& path) {
  return {path.sizes, path.alphas, path.fit_intercept, false, path.routes};
}

// A receiver that puts each piece in its place in the path.
Receiver collecting(Path& path, const PathRequest& request, Index n_outputs) {
  const Index n_rows = std::ssize(request.fold_ids), n_widths = std::ssize(request.sizes);
  path.outputs = Matrix(n_outputs, n_rows * n_widths * std::ssize(request.alphas));
  if (std::ranges::min(request.fold_ids) == kAlwaysTrains) fill(path.outputs, std::nan(""));
  return [&path, n_rows, n_widths](HeldOut piece) {
    const double* from = piece.outputs.data;
    for (Index penalty : piece.penalties) {
      for (Index s = 0; s < n_widths; ++s) {
        const View to = path.outputs.columns((penalty * n_widths + s) * n_rows, n_rows);
        for (Index place : piece.places) {
          for (Index m = 0; m < to.rows; ++m) to(m, place) = *from++;
        }
      }
    }
  };
}

// The penalties for which the folds share a factor, and the others.
std::pair<Part, Part> shared_and_own(const Request& request) {
  return Part::split(request, [&](Index p) { return request.fits_each_fold(p); });
}

}  // namespace

Shape shape_of(Indices fold_ids, Index n_neurons, Index n_outputs) {
  Shape shape{std::ssize(fold_ids), std::vector<Index>(std::ranges::max(fold_ids) + 1), n_neurons,
              n_outputs};
  for (Index fold : fold_ids) {
    if (fold != kAlwaysTrains) ++shape.fold_sizes.at(fold);
  }
  if (shape.fold_sizes.empty() || std::ranges::min(shape.fold_sizes) == 0 ||
      shape.least_training_rows() == 0) {
    throw std::invalid_argument("each fold from 0 up needs rows to hold out, and rows to train on");
  }
  return shape;
}

Trace cross_validate(Team& team, const RowSource& source, Indices rows, Indices fold_ids,
                     const Request& request, const Receiver& receive) {
  if (rows.empty() || rows.size() != fold_ids.size()) {
    throw std::invalid_argument("each row needs a fold");
  }
  const Shape shape = shape_of(fold_ids, source.n_neurons(), source.n_outputs());
  require_valid(shape, request);
  Trace trace;
  if (const auto [shared, own] = shared_and_own(request);
      !own.empty() && may_hold(shape, request)) {
    if (!shared.empty()) {
      trace = cross_validate(team, source, rows, fold_ids, shared.request(), shared.into(receive));
    }
    solve_own_fits(team, source, rows, fold_ids, shape, own.request(), own.into(receive), trace);
    return trace;
  }
  Penalties pending = first_indices(std::ssize(request.alphas));
  if (request.routes == Routes::kCheapest && has_small_folds(shape, request)) {
    pending = solve_small_folds(team, source, rows, fold_ids, shape, request, receive, trace);
  } else if (tries_streaming(shape, request)) {
    LocalBlocks blocks(source, rows, fold_ids, receive);
    pending = stream(team, blocks, shape, request, may_hold(shape, request), trace);
  }
  if (!pending.empty()) {
    HeldOut all =
        solve_held(team, load_whole(team, source, rows), fold_ids, request, pending, trace);
    receive(std::move(all));  // by now H is freed
  }
  return trace;
}

Trace cross_validate(Team& team, Blocks& blocks, const Shape& shape, const Request& request) {
  require_valid(shape, request);
  Trace trace;
  stream(team, blocks, shape, request, false, trace);
  return trace;
}

Footprint footprint(const Shape& shape, const Request& request, int threads) {
  const double per_row = double(request.widths.size()) * request.alphas.size() * shape.n_outputs;
  if (const auto [shared, own] = shared_and_own(request);
      !own.empty() && may_hold(shape, request)) {
    const double bytes = shared.empty() ? 0 : footprint(shape, shared.request(), threads).bytes;
    return {std::max(bytes, own_fits_bytes(shape, own.request(), threads)), per_row * shape.n_rows};
  }
  const double streamed =
      tries_streaming(shape, request) ? streamed_bytes(shape, request, threads) : 0;
  if (!may_hold(shape, request)) return {streamed, per_row * piece_rows(shape, request)};
  return {std::max(streamed, held_bytes(shape, request)), per_row * shape.n_rows};
}

Path cv_path(Team& team, const RowSource& source, Indices rows, const PathRequest& request) {
  Path path;
  const Receiver receive = collecting(path, request, source.n_outputs());
  path.trace = cross_validate(team, source, rows, request.fold_ids, request_of(request), receive);
  return path;
}

// The streamed routes read H by rows, and the others by neurons, as it is given here.
Path cv_path(Team& team, Hidden h, const PathRequest& path_request) {
  const Request request = request_of(path_request);
  const ConstView t = path_request.t;
  const std::span<const double> weights = path_request.weights;
  const Shape shape = shape_of(path_request.fold_ids, request.widths.back(), t.cols);
  require_valid(shape, request);
  if (tries_streaming(shape, request)) {
    const Matrix by_rows = transposed(team, h.columns(0, shape.n_neurons));
    h = Hidden();
    return cv_path(team, GivenRows(by_rows, t, weights), first_indices(t.rows), path_request);
  }
  Path path;
  HeldOut all = solve_held(team, {std::move(h), copy_of(t), {weights.begin(), weights.end()}},
                           path_request.fold_ids, request,
                           first_indices(std::ssize(request.alphas)), path.trace);
  collecting(path, path_request, t.cols)(std::move(all));
  return path;
}

}  // namespace fastelm::solver
