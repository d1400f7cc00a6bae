// What the solver did and why. The routes that hold H each return a Report, whose steps join the
// trace of the whole request.
#pragma once

#include <chrono>
#include <string_view>

#include "fastelm/solver/problem.hpp"

namespace fastelm::solver {

// kPrepared marks a step that reshapes the problem for the routes after it.
enum class Verdict { kSolved, kRefused, kPrepared };

struct Step {
  std::string_view route;
  Verdict verdict;
  std::string_view reason;    // why it refused, or what it found in the widths that it solved
  std::vector<Index> widths;  // in neurons, ascending
  double seconds = 0;
  Index fold = -1;   // the one fold that was solved apart, or -1 for all
  double alpha = 0;  // the penalty asked for, or NaN if the step serves them all
};

using Trace = std::vector<Step>;

// The mark of a step that serves every penalty.
inline constexpr double kAllPenalties = std::numeric_limits<double>::quiet_NaN();

class Stopwatch {
 public:
  // The seconds since the last lap, or since construction.
  double lap() {
    const auto since = std::exchange(last_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(last_ - since).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

// For steps that all concern the same widths. Without a trace, nothing is kept.
class Recorder {
 public:
  Recorder(Trace* trace, Indices widths) : trace_(trace), widths_(widths.begin(), widths.end()) {}
  Recorder(Trace* trace, Index width) : Recorder(trace, Indices(&width, 1)) {}

  // The step names its penalty if it has just one.
  void add(std::string_view route, Verdict verdict, std::string_view reason,
           std::span<const double> penalties = {}) {
    const double alpha = penalties.size() == 1 ? penalties[0] : kAllPenalties;
    if (trace_) trace_->push_back({route, verdict, reason, widths_, watch_.lap(), -1, alpha});
  }

 private:
  Trace* trace_;
  std::vector<Index> widths_;
  Stopwatch watch_;
};

class Report {
 public:
  // Charges the time since the last call, or since construction, to these widths.
  void add(std::string_view route, Verdict verdict, std::string_view reason, WidthSpan widths);

  std::vector<Step> steps;
  Widths refused;
  // The widths, in neurons, at which the model fits every distinct row exactly if there is no
  // ridge.
  std::vector<Index> interpolated;

 private:
  Stopwatch watch_;
};

inline void Report::add(std::string_view route, Verdict verdict, std::string_view reason,
                        WidthSpan widths) {
  if (widths.empty()) return;
  auto step = std::ranges::find_if(
      steps, [&](const Step& old) { return old.route == route && old.reason == reason; });
  if (step == steps.end()) step = steps.insert(step, {route, verdict, reason, {}});
  for (const Width& width : widths) step->widths.push_back(width.neurons);
  std::ranges::sort(step->widths);
  if (verdict == Verdict::kRefused) refused.insert(refused.end(), widths.begin(), widths.end());
  step->seconds += watch_.lap();
}

}  // namespace fastelm::solver
