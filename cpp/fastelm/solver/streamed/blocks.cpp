#include "fastelm/solver/streamed/blocks.hpp"

#include <cmath>

#include "fastelm/evidence/sketch.hpp"
#include "fastelm/solver/streamed/outputs.hpp"
#include "fastelm/solver/streamed/progress.hpp"
#include "fastelm/solver/tuning.hpp"

namespace fastelm::solver {

using Kind = SummaryPass::Kind;

std::vector<LocalBlocks::Block> LocalBlocks::blocks() const {
  const Index n_rows = std::ssize(rows_);
  const Index count = std::max<Index>(ceil_div(n_rows, tuning::kBlockPlaces), 1);
  std::vector<Block> result;
  for (Index k = 0; k < count; ++k)
    result.push_back({n_rows * k / count, n_rows * (k + 1) / count});
  return result;
}

std::vector<Index> LocalBlocks::places_with_weight(Block block, Indices groups) const {
  std::vector<Index> places;
  for (Index place = block.first; place < block.end; ++place) {
    if (std::ranges::find(groups, fold_ids_[place]) == groups.end()) continue;
    if (source_.weight(rows_[place]) > 0) places.push_back(place);
  }
  return places;
}

std::vector<Index> LocalBlocks::places_scored(Block block, Index fold, Scored scored) const {
  std::vector<Index> places;
  for (Index place = block.first; place < block.end; ++place) {
    if ((fold_ids_[place] == fold) == (scored == Scored::kHeldOut)) places.push_back(place);
  }
  return places;
}

std::vector<Index> LocalBlocks::rows_at(Indices places) const {
  std::vector<Index> rows;
  for (Index place : places) rows.push_back(rows_[place]);
  return rows;
}

Summary LocalBlocks::pilot(Team& team, const SummaryPass& pass) const {
  std::vector<Index> places;
  for (Block block : blocks()) {
    if (places.empty()) places = places_with_weight(block, pass.groups);
  }
  const Index count = std::min(pass.size, std::ssize(places));
  if (count == 0) return {Form::kScatter, 0, {}, {}};
  std::vector<Index> rows;
  std::vector<double> weights;
  for (Index i = 0; i < count; ++i) {
    rows.push_back(rows_[places[i * std::ssize(places) / count]]);
    weights.push_back(source_.weight(rows.back()));
  }
  Matrix columns(source_.length(), count);
  team.for_blocks(count, kBlockRows, [&](Index first, Index n) {
    source_.load(Indices(rows).subspan(first, n), columns.columns(first, n));
  });
  Summary pilot{Form::kScatter, 1, Matrix::zeros(columns.rows, 1), {}};
  if (pass.centred) {
    pilot.mean = fastelm::summarise(team, columns, weights, source_.n_neurons(), Form::kNone).mean;
  }
  const View narrow = columns.row_range(0, pass.width);
  for (Index i = 0; i < count; ++i) {
    add_scaled(-1, pilot.mean.row_range(0, narrow.rows), narrow.columns(i, 1));
    scale(narrow.columns(i, 1), std::sqrt(weights[i] / double(count)));
  }
  pilot.moments = gram(team, narrow, Op::N);
  return pilot;
}

std::vector<Summary> LocalBlocks::summarise(Team& team, const SummaryPass& pass,
                                            const Advance& advance) {
  const bool by_group = pass.kind == Kind::kScatter || pass.kind == Kind::kTriangle;
  std::vector<Summary> totals(by_group ? pass.groups.size() : 1);
  if (pass.kind == Kind::kPilot) {
    totals[0] = pilot(team, pass);
    return totals;
  }
  const auto add = [&](Summary& total, std::vector<Index> places) {
    const std::vector<Index> rows = rows_at(places);
    const bool is_first = total.form == Form::kNone;
    if (pass.kind == Kind::kTriangle) {
      if (is_first) {
        total = {Form::kTriangle, 0, Matrix::zeros(source_.length(), 1),
                 upper_zeros(team, source_.n_neurons(), source_.length())};
      }
      return absorb(team, total, source_, rows, pass.centred);
    }
    if (pass.kind == Kind::kScatter) {  // it is centred once all the blocks are in
      total.moments =
          shifted_gram(team, source_, rows, pass.origin, pass.whitener, std::move(total.moments));
      return;
    }
    for (Index& place : places) place += first_place_;
    Summary more = sketch_from(team, source_, rows, places, pass.origin, pass.size);
    if (!is_first) return absorb(team, total, more);
    total = std::move(more);
  };
  Progress progress(advance, std::ssize(totals) * std::ssize(blocks()));
  for (Block block : blocks()) {
    team.parallel_for(std::ssize(totals), [&](Index k) {
      const Indices groups = pass.groups;
      add(totals[k], places_with_weight(block, by_group ? groups.subspan(k, 1) : groups));
      progress.add(1);
    });
    progress.add(0);
  }
  for (Index k = 0; k < std::ssize(totals) && pass.kind == Kind::kScatter; ++k) {
    totals[k] = summary_of_gram(team, std::move(totals[k].moments), pass.centred);
  }
  return totals;
}

std::vector<double> LocalBlocks::hold_out(Team& team, const OutputPass& pass,
                                          const Advance& advance) {
  const std::span<const FoldModels> all = pass.models;
  std::vector<double> largest(count_largest(all));
  const std::vector<Block> all_blocks = blocks();
  for (Block block : all_blocks) {
    for (std::size_t first = 0, end = 0; first < all.size(); first = end) {
      while (end < all.size() && all[end].fold == all[first].fold) ++end;
      const auto models = all.subspan(first, end - first);
      const auto own = std::span(largest).subspan(count_largest(all.first(first)));
      const std::vector<Index> places = places_scored(block, all[first].fold, pass.scored);
      const Index n_rows = std::ssize(places), n_pieces = ceil_div(n_rows, pass.piece_rows);
      for (Index k = 0; k < n_pieces; ++k) {
        HeldOut piece{
            {}, {&places[0] + n_rows * k / n_pieces, &places[0] + n_rows * (k + 1) / n_pieces}, {}};
        if (pass.scored == Scored::kTraining) piece.trained_fold = all[first].fold;
        for (const FoldModels& each : models) piece.penalties.push_back(each.penalty);
        piece.outputs = model_outputs(team, source_, rows_at(piece.places), models, own);
        receive_(std::move(piece));
      }
      advance(double(models.size()) / double(all.size() * all_blocks.size()));
    }
  }
  return largest;
}

}  // namespace fastelm::solver
