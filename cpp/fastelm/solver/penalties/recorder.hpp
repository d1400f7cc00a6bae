// Writes the steps that solve one width into a trace.
#pragma once

#include "fastelm/solver/trace.hpp"

namespace fastelm::solver {

class Recorder {
 public:
  // Without a `trace`, nothing is kept.
  Recorder(Trace* trace, Index width) : trace_(trace), width_(width) {}

  // Charges the step with the time since the last one, or since construction. The step names its
  // penalty if it has just one.
  void add(std::string_view route, Verdict verdict, std::string_view reason,
           std::span<const double> penalties = {}) {
    if (!trace_) return;
    Step& step = trace_->emplace_back(Step{route, verdict, reason, {width_}});
    const auto since = std::exchange(last_, std::chrono::steady_clock::now());
    step.seconds = std::chrono::duration<double>(last_ - since).count();
    step.alpha = penalties.size() == 1 ? penalties[0] : kAllPenalties;
  }

 private:
  Trace* trace_;
  Index width_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace fastelm::solver
