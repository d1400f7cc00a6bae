#include "fastelm/models/elm/fold_models.hpp"

#include <map>

#include "fastelm/solver/path.hpp"

namespace fastelm::elm {
namespace {

// The first neurons of other rows, each multiplied by its scale if there are any.
class ScaledPrefix final : public RowSource {
 public:
  ScaledPrefix(const RowSource& whole, Index width, std::span<const double> scales)
      : whole_(whole), width_(width), scales_(scales) {}

  Index n_neurons() const override { return width_; }
  Index n_outputs() const override { return whole_.n_outputs(); }
  double weight(Index row) const override { return whole_.weight(row); }

  void load(Indices rows, View out) const override {
    if (width_ == whole_.n_neurons()) {
      whole_.load(rows, out);
    } else {
      Matrix all(whole_.length(), out.cols);
      whole_.load(rows, all);
      copy(all.row_range(0, width_), out.row_range(0, width_));
      copy(all.row_range(whole_.n_neurons(), n_outputs()), out.row_range(width_, n_outputs()));
    }
    for (Index i = 0; i < out.cols && !scales_.empty(); ++i) {
      for (Index j = 0; j < width_; ++j) out(j, i) *= scales_[j];
    }
  }

 private:
  const RowSource& whole_;
  Index width_;
  std::span<const double> scales_;
};

// The models of one penalty: for each width, its place in the caller's list.
using Places = std::multimap<Index, Index>;

// One request, with the models that each of its penalties serves.
struct Call {
  std::vector<Index> widths;
  std::vector<double> alphas;
  std::vector<const Places*> places;

  void add(double alpha, const Places& own) {
    alphas.push_back(alpha);
    places.push_back(&own);
    for (const auto& [width, place] : own) {
      const auto at = std::ranges::lower_bound(widths, width);
      if (at == widths.end() || *at != width) widths.insert(at, width);
    }
  }
};

Index widest(const Places& places) { return places.rbegin()->first; }

// Whether a penalty of narrower models should join a call, and be solved at its full width L too.
// That spares it a pass of its own, which costs about N L^2 / 3 for a typical narrower width. It
// adds K factors of L^3 / 3, and outputs of N L M for each width.
bool joining_pays(const Call& call, const FoldedRows& folded) {
  const Index width = call.widths.back(), n_folds = std::ranges::max(folded.fold_ids) + 1;
  const Index n_columns = std::ssize(call.widths) * folded.source.n_outputs();
  return n_folds * width <= std::ssize(folded.rows) && 3 * n_columns <= width;
}

std::vector<Call> calls_for(const PenaltyGroup& group, std::span<const Places> places,
                            const FoldedRows& folded) {
  std::vector<Index> order = first_indices(std::ssize(group.members));
  std::ranges::stable_sort(order, std::greater(),
                           [&](Index k) { return widest(places[group.members[k]]); });
  std::vector<Call> calls;
  for (Index k : order) {
    const Places& own = places[group.members[k]];
    const bool joins = !calls.empty() && (widest(own) == calls.back().widths.back() ||
                                          joining_pays(calls.back(), folded));
    (joins ? calls.back() : calls.emplace_back()).add(group.alphas[k], own);
  }
  return calls;
}

// Keeps those of the outputs that belong to a model.
void keep(const solver::HeldOut& piece, const Call& call, std::span<Matrix> outputs) {
  const Index n_rows = std::ssize(piece.places), n_widths = std::ssize(call.widths);
  for (Index p = 0; p < std::ssize(piece.penalties); ++p) {
    for (const auto& [width, model] : *call.places[piece.penalties[p]]) {
      const Index s = std::ranges::lower_bound(call.widths, width) - call.widths.begin();
      const ConstView from = piece.outputs.columns((p * n_widths + s) * n_rows, n_rows);
      for (Index i = 0; i < n_rows; ++i) {
        std::copy_n(from.column(i), from.rows, outputs[model].column(piece.places[i]));
      }
    }
  }
}

}  // namespace

std::vector<Matrix> fold_outputs(Team& team, const FoldedRows& folded,
                                 std::span<const FoldModel> models, std::span<const double> squares,
                                 bool fit_intercept, solver::Trace& trace) {
  std::vector<Matrix> outputs;
  std::vector<Penalty> distinct;
  std::vector<Places> places;  // for each of the distinct penalties
  std::map<std::pair<double, double>, Index> known;
  for (const auto& [width, alpha, rate] : models) {
    const auto [entry, is_new] = known.try_emplace({alpha, rate}, std::ssize(distinct));
    if (is_new) {
      distinct.push_back({alpha, rate});
      places.emplace_back();
    }
    places[entry->second].emplace(width, std::ssize(outputs));
    outputs.emplace_back(folded.source.n_outputs(), std::ssize(folded.rows));
  }
  for (const PenaltyGroup& group : group_penalties(distinct, squares)) {
    for (const Call& call : calls_for(group, places, folded)) {
      const solver::Trace steps = solver::cross_validate(
          team, ScaledPrefix(folded.source, call.widths.back(), group.column_scale), folded.rows,
          folded.fold_ids, {call.widths, call.alphas, fit_intercept},
          [&](const solver::HeldOut& piece) { keep(piece, call, outputs); });
      trace.insert(trace.end(), steps.begin(), steps.end());
    }
  }
  return outputs;
}

}  // namespace fastelm::elm
