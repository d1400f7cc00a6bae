// Progress that any thread may make, and that only the thread which asked for the work hears of.
#pragma once

#include <atomic>
#include <thread>

#include "fastelm/solver/request.hpp"

namespace fastelm::solver {

// For a step that makes this share of the work.
inline Advance share_of(const Advance& advance, double share) {
  return [advance, share](double done) { advance(share * done); };
}

class Progress {
 public:
  Progress(Advance advance, Index total) : advance_(std::move(advance)), total_(double(total)) {}

  // Call it once more, with nothing, after a parallel loop.
  void add(Index done) {
    unheard_ += done;
    if (std::this_thread::get_id() != owner_) return;
    if (const Index news = unheard_.exchange(0)) advance_(double(news) / total_);
  }

 private:
  Advance advance_;
  double total_;
  std::atomic<Index> unheard_ = 0;
  std::thread::id owner_ = std::this_thread::get_id();
};

}  // namespace fastelm::solver
