// The choice among the routes.
#include "fastelm/solver/penalties/ridge.hpp"

#include "fastelm/solver/penalties/choice.hpp"
#include "fastelm/solver/penalties/routes.hpp"

namespace fastelm::solver {
namespace {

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
  std::vector<Solution> solutions = route.solve(system, penalties, 0).solutions;
  const bool chose_one = solutions.size() == 1;
  recorder.add(route.name, Verdict::kSolved, "one decomposition serves the automatic penalties",
               chose_one ? solutions[0].penalties : penalties);
  return solutions;
}

std::optional<std::vector<Solution>> solve_listed(const CentredSystem& system, Recorder& recorder) {
  const Evidence& evidence = system.evidence;
  const std::vector<double>& penalties = system.ridge.penalties;
  const GramRoute route = gram_route(evidence, system.ridge);
  Outcome outcome = route.solve(system, penalties, kResolved * system.trace());
  std::vector<Solution>& solutions = outcome.solutions;
  const std::vector<double>& refused = outcome.refused;

  const auto is_refused = [&](double penalty) { return std::ranges::count(refused, penalty) > 0; };
  std::vector<double> solved = penalties;
  std::erase_if(solved, is_refused);
  if (!solved.empty()) recorder.add(route.name, Verdict::kSolved, route.reason, solved);
  if (refused.empty()) return std::move(solutions);
  recorder.add(route.name, Verdict::kRefused, "the penalty is too small for a Gram matrix",
               refused);
  if (!evidence.sample.complete && evidence.summary.form != Form::kTriangle) {
    recorder.add("factor", Verdict::kRefused, "only the sums H'H are at hand", refused);
    return {};
  }
  std::vector<Solution> accurate = solve_by_factor(system, refused, recorder), all;
  if (system.ridge.errors) {
    Choice choice(system.ridge);
    for (auto* some : {&solutions, &accurate}) {
      for (Solution& solution : *some) choice.offer(std::move(solution));
    }
    all.push_back(std::move(choice.best));
    return all;
  }
  auto by_gram = solutions.begin(), by_factor = accurate.begin();
  for (double penalty : penalties) {
    all.push_back(std::move(is_refused(penalty) ? *by_factor++ : *by_gram++));
  }
  return all;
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
