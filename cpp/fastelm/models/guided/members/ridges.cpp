#include "fastelm/models/guided/members/ridges.hpp"

#include <map>

namespace fastelm::guided {

using namespace tuning::ridges;

Index guide_limit(double effort, double usual) {
  return Index(tuning::effort_per_split(effort) * usual) + kLeastGuides;
}

Ridges::Ridges(const Data& data, std::vector<Design> designs, Index most_guides, int first_step,
               bool search)
    : data_(data), ridges_(designs.size()) {
  data.team.parallel_for(data.n_splits(), [&](Index s) {
    ridges_[s] = summarised(data.splits[s], std::move(designs[s]), most_guides);
  });
  choose_penalty(first_step, search);
  data.team.parallel_for(data.n_splits(), [&](Index s) {
    absorb(data.team, ridges_[s].rows, std::exchange(ridges_[s].held_out, {}));
  });
}

Footprint Ridges::footprint(const Shape& shape, double count, bool full) {
  const double readout = sizeof(double) * count * shape.n_outputs;
  const double summary = sizeof(double) * std::pow(count + shape.n_outputs + 1, 2);
  const double penalty = sizeof(double) * count * (full ? count : 1);
  const double system = sizeof(double) * count * count;
  const double summing = float_scatter_bytes(Index(count), Index(shape.n_outputs),
                                             Index(shape.n_guides), int(shape.n_threads));
  return {.kept = shape.n_splits * (summary + penalty + readout),
          .passing = shape.n_splits * (summary + 2 * readout) +
                     shape.splits_at_once() * std::max(summing, system)};
}

Ridges::Ridge Ridges::summarised(const Split& split, Design design, Index most_guides) const {
  const Index count = design.count;
  Ridge ridge;
  ridge.design = std::move(design);
  FloatMatrix sample(count, std::min(split.n_guides, kBlockRows));
  ridge.design.fill(0, sample);
  ridge.origin.resize(count);
  for (Index i = 0; i < sample.cols; ++i) {
    for (Index j = 0; j < count; ++j) ridge.origin[j] += sample(j, i) / float(sample.cols);
  }

  const FloatRows rows{count, [&](Index first, Floats h) { ridge.fill_centred(first, h); },
                       split.targets.values, split.targets.weights};
  ridge.rows = float_scatter(data_.team, rows, 0, std::min(split.n_guides, most_guides));
  ridge.held_out = float_scatter(data_.team, rows, split.n_guides, split.n_held_out());

  // At p = unit, the penalty's trace equals that of H'H.
  double squares = kLeastTrace, penalties = 0;
  for (Index j = 0; j < count; ++j) {
    squares += uncentred_squares(ridge.rows, j);
    penalties += PenaltyMatrix{ridge.design.penalty}.diagonal(j);
  }
  ridge.unit = squares / penalties;
  return ridge;
}

void Ridges::Ridge::fill_centred(Index first, Floats h) const {
  design.fill(first, h);
  for (Index i = 0; i < h.cols; ++i) {
    for (Index j = 0; j < h.rows; ++j) h(j, i) -= origin[j];
  }
}

AffineMap Ridges::Ridge::solve(Team& team, int step) const {
  const PenaltyMatrix penalty{design.penalty, unit * std::pow(kPenaltyRatio, step)};
  return solve_penalised(team, rows, penalty, kFloatScatterRounding);
}

void Ridges::choose_penalty(int first_step, bool search) {
  struct Trial {
    std::vector<AffineMap> readouts;
    double error = 0;
  };
  std::map<int, Trial> trials;
  const auto error_at = [&](int step) {
    Trial& trial = trials[step];
    if (!trial.readouts.empty()) return trial.error;
    std::erase_if(trials, [&](const auto& each) { return std::abs(each.first - step) > 2; });
    trial.readouts.resize(ridges_.size());
    std::vector<double> errors(ridges_.size());
    data_.team.parallel_for(data_.n_splits(), [&](Index s) {
      trial.readouts[s] = ridges_[s].solve(data_.team, step);
      errors[s] = squared_error(data_.team, ridges_[s].held_out, trial.readouts[s]);
    });
    for (double error : errors) trial.error += error;
    return trial.error;
  };
  const auto gains = [&](int to, double least) {
    return error_at(to) < (1 - least) * error_at(step_);
  };
  step_ = first_step = std::clamp(first_step, kLowestStep, kHighestStep);
  while (search && step_ > kLowestStep && gains(step_ - 1, kLeastGain)) --step_;
  while (search && step_ >= first_step && step_ < kHighestStep && gains(step_ + 1, 0)) ++step_;
  error_ = error_at(step_);
  for (Index s = 0; s < data_.n_splits(); ++s)
    ridges_[s].readout = std::move(trials[step_].readouts[s]);
}

void Ridges::outputs(Index s, Index first, Floats out) const {
  const Ridge& ridge = ridges_[s];
  const FloatMatrix weights = in_float32(ridge.readout.weights);
  data_.team.for_blocks(out.cols, kBlockRows, [&](Index offset, Index count) {
    FloatMatrix h(weights.rows, count);
    ridge.fill_centred(first + offset, h);
    for (Index i = offset; i < offset + count; ++i) {
      std::copy_n(ridge.readout.intercept.data, out.rows, out.column(i));
    }
    blas::gemm(1, weights, Op::T, h, Op::N, 1, out.columns(offset, count));
  });
}

FloatMatrix Ridges::held_out() const {
  FloatMatrix result(data_.n_outputs(), data_.n_held_out());
  data_.team.parallel_for(data_.n_splits(), [&](Index s) {
    const Split& split = data_.splits[s];
    outputs(s, split.n_guides, result.columns(data_.first_held_out(s), split.n_held_out()));
  });
  return result;
}

Term Ridges::Ridge::term(const AffineMap& solved) const {
  Term term;
  term.weights = transposed(solved.weights);
  term.intercept = copy_of(solved.intercept);
  for (Index j = 0; j < design.count; ++j) {
    add_scaled(-origin[j], term.weights.columns(j, 1), term.intercept);
  }
  return term;
}

Member member_of(std::shared_ptr<const Ridges> ridges, std::function<void(Index, Term&)> describe) {
  const auto trial = [=](Index s) {
    std::vector<Term> terms;
    terms.push_back(ridges->ridges_[s].term(ridges->ridges_[s].readout));
    describe(s, terms[0]);
    return terms;
  };
  const auto finish = [=] {
    Team& team = ridges->data_.team;
    std::vector<Term> terms(ridges->ridges_.size());
    team.parallel_for(std::ssize(terms), [&](Index s) {
      terms[s] = ridges->ridges_[s].term(ridges->ridges_[s].solve(team, ridges->step_));
      describe(s, terms[s]);
    });
    return terms;
  };
  return {ridges->held_out(), trial, finish};
}

}  // namespace fastelm::guided
