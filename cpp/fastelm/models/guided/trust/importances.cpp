#include "fastelm/models/guided/trust/importances.hpp"

#include "fastelm/models/guided/trust/origins.hpp"
#include "fastelm/models/guided/trust/probe.hpp"
#include "fastelm/models/guided/trust/sampling.hpp"
#include "fastelm/models/guided/tuning/explanations.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::importances;
using tuning::kTiny;

// A held-out row. The weights sum to 1, and so do the chances with which the rows are drawn.
struct Judge {
  Index trial, source;
  double weight, chance;
};

// A rise in the loss has two parts. The first is what the model itself expects, were its outputs
// the truth: the squared change, or the divergence of the probabilities. The second is the
// residual times the change. Its mean shows a column that the model uses but that does not help,
// and it holds all the targets' noise.
struct Rise {
  double expected = 0, surprise = 0;
};

// The loss of held-out rows.
class Scale {
 public:
  Scale(const Table& table, std::span<const Judge> judges)
      : targets_(table.targets), means_(targets_.n_outputs), spreads_(targets_.n_outputs) {
    for (const Judge& judge : judges) {
      if (targets_.labels) means_[targets_.labels[judge.source]] += judge.weight;
      for (Index k = 0; k < targets_.n_outputs && targets_.values; ++k) {
        means_[k] += judge.weight * target(judge.source, k);
      }
    }
    for (Index k = 0; k < targets_.n_outputs && targets_.values; ++k) {
      for (const Judge& judge : judges) {
        const double gap = target(judge.source, k) - means_[k];
        spreads_[k] = std::hypot(spreads_[k], std::sqrt(judge.weight) * gap);
      }
    }
  }

  // Of a model that ignores X.
  double constant_loss(Index row) const {
    if (targets_.labels) return -std::log(means_[targets_.labels[row]]);
    double loss = 0;
    for (Index k = 0; k < targets_.n_outputs; ++k) {
      loss += std::pow(in_spreads(k, target(row, k) - means_[k]), 2);
    }
    return loss;
  }

  // Turns logits into the logarithms of the probabilities.
  void normalise(std::span<const double> outputs, std::vector<double>& result) const {
    result.assign(outputs.begin(), outputs.end());
    if (!targets_.labels) return;
    const double total = log_sum_exp(outputs);
    for (double& logit : result) logit -= total;
  }

  // Between two normalised outputs for a row.
  Rise rise(Index row, std::span<const double> before, std::span<const double> after) const {
    Rise rise;
    for (Index k = 0; k < targets_.n_outputs; ++k) {
      if (targets_.labels) {
        const double p = std::exp(before[k]), fall = before[k] - after[k];
        rise.expected += p * fall;
        rise.surprise += ((targets_.labels[row] == k) - p) * fall;
      } else {
        const double change = in_spreads(k, after[k] - before[k]);
        rise.expected += change * change;
        rise.surprise -= 2 * change * in_spreads(k, target(row, k) - before[k]);
      }
    }
    return rise;
  }

 private:
  double target(Index row, Index k) const { return targets_.values[row * targets_.n_outputs + k]; }
  double in_spreads(Index k, double gap) const { return spreads_[k] > 0 ? gap / spreads_[k] : 0; }

  Targets targets_;
  std::vector<double> means_, spreads_;
};

template <class Field>
void scale_to_one(std::vector<Judge>& judges, Field field) {
  double total = 0;
  for (const Judge& judge : judges) total += judge.*field;
  for (Judge& judge : judges) judge.*field /= total;
}

std::vector<Judge> held_out_rows(const Table& table, std::span<const Trial> trials) {
  std::vector<Judge> judges;
  for (Index s = 0; s < std::ssize(trials); ++s) {
    for (const Row& row : trials[s].held_out()) {
      const double weight = row.weight * table.class_weight(row.source);
      judges.push_back({s, row.source, std::max(weight, kTiny), 0});
    }
  }
  scale_to_one(judges, &Judge::weight);
  return judges;
}

// Half of the chances follow the weights, and half the loss that there is to save.
std::vector<Judge> with_chances(std::vector<Judge> all, const Scale& scale, double offset) {
  std::vector<double> chances;
  for (const Judge& judge : all)
    chances.push_back(judge.weight * scale.constant_loss(judge.source));
  const double total = sum(chances) + kTiny;
  for (std::size_t i = 0; i < all.size(); ++i) chances[i] = all[i].weight + chances[i] / total;
  std::vector<Judge> judges;
  for (const auto [i, factor] : thinned(chances, kMostRows, offset)) {
    judges.push_back({all[i].trial, all[i].source, all[i].weight * factor, chances[i] * factor});
  }
  scale_to_one(judges, &Judge::weight);
  scale_to_one(judges, &Judge::chance);
  return judges;
}

// One judge takes another's cells of an origin.
struct Swap {
  Index judge, origin, donor;
  double weight;
  Rise rise = {};  // times the weight
};

// An origin's sums over its swaps.
struct Tally {
  Rise rise;
  double squares = 0;  // of the expected rises
  double noise = 0;    // the variance of the sum of the surprises

  // The share that the surprise deserves, if it may be about as large as what is expected.
  double trust() const {
    const double square = rise.expected * rise.expected;
    return square > 0 ? square / (square + noise) : 0;
  }
};

class Shuffler {
 public:
  Shuffler(const Data& data, std::span<const Trial> trials, const Scale& scale,
           std::vector<Judge> judges)
      : data_(data),
        scale_(scale),
        judges_(std::move(judges)),
        starts_(origin_starts(data.table.origins, data.table.x.n_columns)) {
    std::vector<Index> sources;
    for (const Judge& judge : judges_) {
      sources.push_back(judge.source);
      chances_.push_back(judge.chance);
    }
    varieties_ = varieties(data.table.x, starts_, sources);
    for (Index o = 0; o < std::ssize(varieties_); ++o) {
      if (varieties_[o].varies()) varying_.push_back(o);
    }
    std::partial_sum(chances_.begin(), chances_.end(), std::back_inserter(totals_));
    maps_.resize(trials.size());
    wirings_.resize(trials.size());
    data.team.parallel_for(std::ssize(trials), [&](Index s) {
      const Model& model = trials[s].model;
      maps_[s] = std::make_unique<ModelMap>(model);
      wirings_[s].emplace(ModelView{maps_[s]->get(), model.weights, model.intercept.data,
                                    model.responses, data.table.classifies()});
    });
  }

  Indices starts() const { return starts_; }

  // Tries each origin on a few rows. The swaps then go to each by the size of its expected rises,
  // much as in Neyman's allocation.
  std::vector<Tally> measure(double n_swaps, Random random) const {
    const double n_varying = double(std::max<Index>(std::ssize(varying_), 1));
    n_swaps = std::min(n_swaps, kMostSwapsPerColumn * n_varying);
    const double n_pilots =
        std::clamp(kPilotShare * n_swaps / n_varying, kLeastPilotRows, kMostPilotRows);
    const std::vector<Index> pilots = even_draws(chances_, Index(n_pilots), random.uniform());
    std::vector<Swap> swaps;
    for (Index o : varying_) {
      const Donors donors = unusual_donors(o, std::ssize(pilots), random);
      for (std::size_t k = 0; k < pilots.size(); ++k) {
        add(swaps, {pilots[k], o, donors.judges[k], donors.weight});
      }
    }
    const std::vector<Tally> first = tally(std::exchange(swaps, {}));

    double total = kTiny;
    for (const Tally& each : first) total += std::sqrt(each.squares);
    for (Index o : varying_) {
      const double share =
          std::lerp(std::sqrt(first[o].squares) / total, 1 / n_varying, kEvenShare);
      draw_swaps(o, (1 - kPilotShare) * n_swaps * share, random, swaps);
    }
    return tally(std::move(swaps));
  }

 private:
  struct Donors {
    std::vector<Index> judges;
    double weight;  // the chances that each stands for
  };

  // In random order.
  Donors unusual_donors(Index o, Index count, Random& random) const {
    const std::vector<Index> unusual = varieties_[o].others(std::ssize(judges_));
    std::vector<double> chances;
    for (Index i : unusual) chances.push_back(chances_[i]);
    std::vector<Index> drawn = even_draws(chances, count, random.uniform());
    for (Index& i : drawn) i = unusual[i];
    random.shuffle(drawn);
    return {drawn, sum(chances) / double(count)};
  }

  // Two usual cells are equal, so only the pairs with an unusual one are drawn.
  void draw_swaps(Index o, double n_swaps, Random& random, std::vector<Swap>& swaps) const {
    const Index count = 1 + Index(varieties_[o].has_usual ? n_swaps / 2 : n_swaps);
    const Donors unusual = unusual_donors(o, count, random);
    const double offset = random.uniform();
    for (Index k = 0; k < count; ++k) {
      const double place = (double(k) + offset) / double(count) * totals_.back();
      const Index any =
          std::upper_bound(totals_.begin(), totals_.end() - 1, place) - totals_.begin();
      add(swaps, {unusual.judges[k], o, any, unusual.weight});
      if (varieties_[o].is_usual(any)) add(swaps, {any, o, unusual.judges[k], unusual.weight});
    }
  }

  void add(std::vector<Swap>& swaps, Swap swap) const {
    for (Index i : {swap.judge, swap.donor}) swap.weight *= judges_[i].weight / judges_[i].chance;
    swaps.push_back(swap);
  }

  // The swaps of one judge and origin share a residual, so they count as one towards the noise.
  std::vector<Tally> tally(std::vector<Swap> swaps) const {
    const auto key = [](const Swap& swap) { return std::pair(swap.judge, swap.origin); };
    std::ranges::stable_sort(swaps, {}, &Swap::judge);
    data_.team.for_blocks(std::ssize(swaps), kSwapsPerTask, [&](Index first, Index count) {
      try_swaps(std::span(swaps).subspan(first, count));
    });
    std::vector<Tally> tallies(varieties_.size());
    double shared = 0;
    for (std::size_t k = 0; k < swaps.size(); ++k) {
      const auto [expected, surprise] = swaps[k].rise;
      Tally& own = tallies[swaps[k].origin];
      own.rise.expected += expected;
      own.rise.surprise += surprise;
      own.squares += expected * expected;
      shared += surprise;
      if (k + 1 == swaps.size() || key(swaps[k + 1]) != key(swaps[k])) {
        own.noise += std::pow(std::exchange(shared, 0), 2);
      }
    }
    return tallies;
  }

  void try_swaps(std::span<Swap> swaps) const {
    const UserMatrix& x = data_.table.x;
    std::optional<Probe> probe;
    std::vector<double> before, after;
    const Judge* last = nullptr;
    for (Swap& swap : swaps) {
      const Judge& judge = judges_[swap.judge];
      if (&judge != last) {
        if (last && last->trial == judge.trial) {
          x.for_entries(last->source, [&](Index j, double) { probe->set(j, 0); });
        } else {
          probe.emplace(*wirings_[judge.trial]);
        }
        x.for_entries(judge.source, [&](Index j, double value) { probe->set(j, value); });
        scale_.normalise(probe->outputs(), before);
        last = &judge;
      }
      const Index first = starts_[swap.origin], end = starts_[swap.origin + 1];
      const Index donor = judges_[swap.donor].source;
      bool differs = false;
      for (Index j = first; j < end; ++j) differs |= probe->set(j, x.at(donor, j));
      if (!differs) continue;
      scale_.normalise(probe->outputs(), after);
      for (Index j = first; j < end; ++j) probe->set(j, x.at(judge.source, j));
      const auto [expected, surprise] = scale_.rise(judge.source, before, after);
      swap.rise = {swap.weight * expected, swap.weight * surprise};
    }
  }

  const Data& data_;
  const Scale& scale_;
  std::vector<Judge> judges_;
  std::vector<Index> starts_, varying_;
  std::vector<double> chances_, totals_;
  std::vector<Variety> varieties_;
  std::vector<std::unique_ptr<ModelMap>> maps_;
  std::vector<std::optional<Wiring>> wirings_;
};

// Hundreds of useless columns would each gain a share from noise, since none may be negative. So a
// rise that is lost in its noise gives way to a multiple of the expected one. That multiple is
// what the doubtful columns show together, and zero if they show too little.
std::vector<double> steadied(std::span<const Tally> tallies) {
  double shown = 0, evidence = 1;
  for (const Tally& each : tallies) {
    const double say = each.trust() * (1 - each.trust());
    if (say > 0) shown += say * (1 + each.rise.surprise / each.rise.expected);
    evidence += say;
  }
  const double multiple = std::clamp(shown / evidence, 0.0, 1.0);
  std::vector<double> rises;
  for (const Tally& each : tallies) {
    const auto [expected, surprise] = each.rise;
    rises.push_back(
        std::max(std::lerp(multiple * expected, expected + surprise, each.trust()), 0.0));
  }
  return rises;
}

double swaps_for(double n_rows, double n_splits) {
  return std::clamp(kSwapsPerRow * n_rows * n_splits, kLeastSwaps, kMostSwaps);
}

}  // namespace

std::vector<double> importances(const Data& data, std::span<const Trial> trials, Random random) {
  std::vector<Judge> judges = held_out_rows(data.table, trials);
  const Scale scale(data.table, judges);
  const double offset = random.uniform();
  const Shuffler shuffler(data, trials, scale, with_chances(std::move(judges), scale, offset));
  const double n_swaps = swaps_for(double(trials[0].split.n_rows()), double(trials.size()));
  const std::vector<double> rises = steadied(shuffler.measure(n_swaps, random));
  std::vector<double> result(data.table.x.n_columns);
  for (std::size_t o = 0; o < rises.size(); ++o) result[shuffler.starts()[o]] = rises[o];
  return result;
}

// A growing list of swaps and its sorting take up to thrice its size. Each trial's wiring has a
// list of readers and the linear slopes for every input. Its neurons are float32 copies of the
// trial's, and far smaller than what the members have freed by then.
Footprint importances_footprint(const Shape& shape) {
  const double n_swaps = swaps_for(shape.n_rows, shape.n_splits) + kLeastPilotRows * shape.n_inputs;
  const double n_judges = std::min(shape.n_held_out(), double(kMostRows));
  const double wiring = 2 * sizeof(std::vector<Index>) + sizeof(double) * shape.n_outputs;
  return {.passing = 3 * sizeof(Swap) * n_swaps + 2 * sizeof(Judge) * shape.n_held_out() +
                     sizeof(std::int32_t) * n_judges * shape.n_columns +
                     shape.n_splits * shape.n_inputs * wiring};
}

}  // namespace fastelm::guided
