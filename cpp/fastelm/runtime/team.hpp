// The threads of one computation, and its way to be stopped.
//
// OpenMP owns the threads, and BLAS must run on one. Wherever the pieces of some work could
// change its rounding, they follow its shape alone, so results are the same to the last bit for any
// number of threads.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm {

class Team {
 public:
  // `poll` is called now and then on the constructing thread, and may throw to stop the work.
  explicit Team(int threads, std::function<void()> poll = {});

  // These three may be called from any thread, at any time.
  int threads() const { return threads_; }
  void set_threads(int threads) { threads_ = std::max(threads, 1); }
  void cancel() { cancelled_ = true; }

  // Throws if the work should stop. Every piece of a parallel loop starts with it.
  void checkpoint();

  // Runs body(0) ... body(count - 1), handed out in order as threads come free. Loops may nest:
  // idle threads then help with the inner one. The first exception is rethrown here.
  void parallel_for(Index count, const std::function<void(Index)>& body);

  // Runs body(first, length) over consecutive ranges of at most `block` that cover [0, total).
  void for_blocks(Index total, Index block, const std::function<void(Index, Index)>& body);

 private:
  std::atomic<int> threads_;
  std::atomic<bool> cancelled_ = false;
  std::function<void()> poll_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
};

// For a BLAS whose thread count is set per thread, as MKL's is. `set_count` returns the old count.
void limit_workers_with(int (*set_count)(int));

// The OpenMP version as yyyymm, or 0 in a build without it.
int openmp_version();

}  // namespace fastelm
