#include "fastelm/models/guided/trust/shapley.hpp"

#include <bit>
#include <cmath>

#include "fastelm/models/guided/trust/origins.hpp"
#include "fastelm/models/guided/trust/sampling.hpp"
#include "fastelm/models/guided/tuning/explanations.hpp"
#include "fastelm/models/predict.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::shapley;

Matrix exact_outputs(Team& team, const ModelView& model, const UserMatrix& x) {
  Matrix outputs = predict(team, MappedRows(x, model.map), first_indices(x.n_rows), model.weights,
                           model.intercept);
  if (model.classifies) level_ties(outputs);
  respond(model.responses, outputs);
  return outputs;
}

// The one number that is explained for a row, as a function of any row's outputs.
class Answer {
 public:
  Answer(bool classifies, std::span<const double> own)
      : class_(!classifies       ? -1
               : own.size() == 2 ? 1
                                 : std::ranges::max_element(own) - own.begin()) {}

  double operator()(std::span<const double> outputs) {
    if (class_ < 0) return outputs[0];
    rivals_.assign(outputs.begin(), outputs.end());
    rivals_.erase(rivals_.begin() + class_);
    return outputs[class_] - log_sum_exp(rivals_);
  }

 private:
  Index class_;
  std::vector<double> rivals_;
};

// One of the user's columns.
struct Player {
  Index origin, first, end;
};

// Adds up one row's values against one background row after another. Between them, the probe has
// the row's own cells.
class Game {
 public:
  Game(const Wiring& wiring, std::span<const double> row, Answer& answer, std::span<double> values)
      : probe_(wiring), row_(row.data()), answer_(answer), values_(values), swings_(values.size()) {
    for (Index j = 0; j < std::ssize(row); ++j) probe_.set(j, row[j]);
  }

  void play(std::span<const Player> all, const double* other, double weight, Index seed) {
    std::vector<Player> players;
    std::ranges::copy_if(all, std::back_inserter(players), [&](const Player& each) {
      return !std::equal(row_ + each.first, row_ + each.end, other + each.first);
    });
    if (players.empty()) return;
    if (std::ssize(players) <= kMostForSubsets) {
      return add_exact(players, worths(players, other), weight);
    }
    std::ranges::sort(players, {}, [=](const Player& each) { return simd::mix(seed, each.first); });
    correct_walks(strongest(players), other, weight);
    walk(players, other, -weight / 2);
    walk(players, row_, weight / 2);
  }

 private:
  double now() { return answer_(probe_.outputs()); }

  void give(const Player& player, const double* cells) {
    for (Index j = player.first; j < player.end; ++j) probe_.set(j, cells[j]);
  }

  void walk(std::span<const Player> players, const double* to, double weight) {
    double before = now();
    for (const Player& player : players) {
      give(player, to);
      const double after = now(), step = after - std::exchange(before, after);
      values_[player.origin] += weight * step;
      swings_[player.origin] += std::abs(weight * step);
    }
  }

  // Those whose steps have been the longest so far, in their order.
  std::vector<Player> strongest(std::span<const Player> players) const {
    std::vector<Index> places = first_indices(std::ssize(players));
    std::ranges::partial_sort(places, places.begin() + kStrongest, {},
                              [&](Index k) { return std::pair(-swings_[players[k].origin], k); });
    places.resize(kStrongest);
    std::ranges::sort(places);
    std::vector<Player> result;
    for (Index k : places) result.push_back(players[k]);
    return result;
  }

  // A control variate: what the two walks get wrong in the game of these players alone.
  void correct_walks(std::span<const Player> players, const double* other, double weight) {
    const std::vector<double> worth = worths(players, other);
    add_exact(players, worth, weight);
    const std::size_t all = worth.size() - 1;
    for (std::size_t k = 0; k < players.size(); ++k) {
      const std::size_t own = std::size_t{1} << k, earlier = own - 1, later = all - own - earlier;
      for (std::size_t absent : {earlier, later}) {
        values_[players[k].origin] -= weight / 2 * (worth[absent] - worth[absent | own]);
      }
    }
  }

  // The answer for each set of absent players. A Gray code visits them by changing one at a time,
  // and ends a step from the empty one.
  std::vector<double> worths(std::span<const Player> players, const double* other) {
    const unsigned m = unsigned(players.size());
    std::vector<double> worth(std::size_t{1} << m);
    for (unsigned step = 1, absent = 0; step <= worth.size(); ++step) {
      worth[absent] = now();
      const unsigned k = std::min(unsigned(std::countr_zero(step)), m - 1);
      absent ^= 1u << k;
      give(players[k], absent >> k & 1 ? other : row_);
    }
    return worth;
  }

  // Of m players, a set of s others counts s! (m - 1 - s)! / m!.
  void add_exact(std::span<const Player> players, std::span<const double> worth, double weight) {
    const unsigned m = unsigned(players.size());
    std::vector<double> shares{weight / m};
    for (unsigned s = 1; s < m; ++s) shares.push_back(shares.back() * s / (m - s));
    for (unsigned absent = 0; absent < worth.size(); ++absent) {
      for (unsigned k = 0; k < m; ++k) {
        if (absent >> k & 1) continue;
        values_[players[k].origin] +=
            shares[std::popcount(absent)] * (worth[absent] - worth[absent | 1u << k]);
      }
    }
  }

  Probe probe_;
  const double* row_;
  Answer& answer_;
  std::span<double> values_;
  std::vector<double> swings_;  // the mean length of each origin's steps
};

// Shares out what the probe's float32 sums have lost, in proportion to the values' sizes.
void settle(std::span<double> values, double total) {
  double size = 0;
  for (double value : values) size += std::abs(value);
  if (size == 0) return;
  const double missing = (total - sum(values)) / size;
  for (double& value : values) value += missing * std::abs(value);
}

}  // namespace

Matrix explain(Team& team, const ModelView& model, Indices origins, Index n_origins,
               ConstView background, const UserMatrix& x) {
  const auto is_origin = [&](Index origin) { return origin >= 0 && origin < n_origins; };
  if (std::ssize(origins) != x.n_columns || !std::ranges::all_of(origins, is_origin) ||
      background.rows != x.n_columns || background.cols == 0) {
    throw std::invalid_argument("the origins and the background must fit the columns of X");
  }
  if (!model.classifies && model.weights.rows != 1) {
    throw std::invalid_argument("only a model of classes or of one target can be explained");
  }
  const Matrix outputs = exact_outputs(team, model, x);
  const Matrix usual = exact_outputs(team, model, UserMatrix::of(background).transposed());
  const Wiring wiring(model);
  const std::vector<Index> starts = origin_starts(origins, x.n_columns);
  std::vector<Player> players;
  for (std::size_t o = 1; o < starts.size(); ++o) {
    const Player player{origins[starts[o - 1]], starts[o - 1], starts[o]};
    if (wiring.reads(player.first, player.end)) players.push_back(player);
  }

  Matrix result = Matrix::zeros(n_origins + 1, x.n_rows);
  team.parallel_for(x.n_rows, [&](Index i) {
    std::vector<double> row(x.n_columns);
    x.for_entries(i, [&](Index j, double value) { row[j] = value; });
    const std::span<const double> own(outputs.column(i), outputs.rows);
    const std::span<double> values(result.column(i), n_origins);
    Answer answer(model.classifies, own);
    Game game(wiring, row, answer, values);
    const double weight = 1 / double(background.cols);
    for (Index b = 0; b < background.cols; ++b) {
      team.checkpoint();
      game.play(players, background.column(b), weight, b);
      result(n_origins, i) += weight * answer({usual.column(b), own.size()});
    }
    settle(values, answer(own) - result(n_origins, i));
  });
  return result;
}

}  // namespace fastelm::guided
