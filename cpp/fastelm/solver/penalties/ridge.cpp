// The choice among the routes.
#include "fastelm/solver/penalties/ridge.hpp"

#include "fastelm/solver/penalties/routes.hpp"

namespace fastelm::solver {
namespace {

bool is_unsolved(const Solution& solution) { return solution.weights.empty(); }

// The route that decomposes a Gram matrix: the smaller of the two, where there is a choice.
struct GramRoute {
  std::string_view name, reason;
  decltype(&solve_primal) solve;
};

GramRoute gram_route(const Evidence& evidence, const Ridge& ridge) {
  if (ridge.base.empty() && suits_dual(evidence, ridge.width, ridge.fit_intercept)) {
    return {"dual", "the distinct rows are no more than the unknowns", solve_dual};
  }
  return {"primal", "H'H resolves the penalised system", solve_primal};
}

// A Gram matrix resolves the automatic penalties by their design. One that rounding leaves
// indefinite all the same is dropped.
std::vector<Solution> solve_automatic(const CentredSystem& system, Recorder& recorder) {
  std::vector<double> penalties;
  for (Index k = 0; k < kAutomaticPenalties; ++k) penalties.push_back(system.automatic_penalty(k));
  const GramRoute route = gram_route(system.evidence, system.ridge);
  std::vector<Solution> solutions = route.solve(system, penalties, 0);
  for (Index k = 0; k < kAutomaticPenalties && !system.ridge.errors; ++k) {
    solutions[k].penalties = {penalties[k]};
  }
  std::erase_if(solutions, is_unsolved);
  const bool chose_one = solutions.size() == 1;
  recorder.add(route.name, Verdict::kSolved, "one decomposition serves the automatic penalties",
               chose_one ? solutions[0].penalties : penalties);
  return solutions;
}

std::optional<std::vector<Solution>> solve_listed(const CentredSystem& system, Recorder& recorder) {
  const Evidence& evidence = system.evidence;
  const std::vector<double>& penalties = system.ridge.penalties;
  const GramRoute route = gram_route(evidence, system.ridge);
  std::vector<Solution> solutions = route.solve(system, penalties, kResolved * system.trace());

  std::vector<double> solved, refused;
  for (std::size_t k = 0; k < penalties.size(); ++k) {
    (is_unsolved(solutions[k]) ? refused : solved).push_back(penalties[k]);
  }
  if (!solved.empty()) recorder.add(route.name, Verdict::kSolved, route.reason, solved);
  if (!refused.empty()) {
    recorder.add(route.name, Verdict::kRefused, "the penalty is too small for a Gram matrix",
                 refused);
    if (!evidence.sample.complete && evidence.summary.form != Form::kTriangle) {
      recorder.add("factor", Verdict::kRefused, "only the sums H'H are at hand", refused);
      return {};
    }
    auto accurate = solve_by_factor(system, refused, recorder);
    auto next = accurate.begin();
    for (Solution& solution : solutions) {
      if (is_unsolved(solution)) solution = std::move(*next++);
    }
  }
  for (std::size_t k = 0; k < penalties.size(); ++k) solutions[k].penalties = {penalties[k]};
  if (!system.ridge.errors) return solutions;
  std::vector<Solution> best(1);
  std::vector<double> least;
  for (std::size_t k = 0; k < penalties.size(); ++k) {
    system.keep_better(std::move(solutions[k]), penalties[k], best[0], least);
  }
  return best;
}

}  // namespace

void Solution::take_output(Index output, const Solution& from) {
  penalties.resize(weights.cols, double(penalties.front()));
  if (&from == this) return;
  penalties[output] = from.penalties[from.penalties.size() > 1 ? output : 0];
  copy(from.weights.columns(output, 1), weights.columns(output, 1));
  intercept(output, 0) = from.intercept(output, 0);
  if (!held_out.empty()) copy(from.held_out.row_range(output, 1), held_out.row_range(output, 1));
}

std::optional<std::vector<Solution>> solve_ridge(Team& team, const Evidence& evidence,
                                                 const Ridge& ridge, Trace* trace) {
  Recorder recorder(trace, ridge.width);
  const CentredSystem system(team, evidence, ridge);
  if (ridge.penalties.empty()) return solve_automatic(system, recorder);
  return solve_listed(system, recorder);
}

}  // namespace fastelm::solver
