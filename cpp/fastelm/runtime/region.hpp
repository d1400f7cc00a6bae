// How the idle threads of a parallel region join the loops that its busy ones open.
//
// OpenMP tasks would do this, but they crash LLVM 14's runtime when regions are started from
// short-lived threads, as Python's workers are.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

namespace fastelm {

// Takes pieces of one loop until none is left. Any number of threads may run it; it never throws.
using Work = std::function<void()>;

class Region {
 public:
  // Every thread of the region calls this with the outermost loop. It returns once all that loop's
  // pieces are done, having helped with inner loops meanwhile.
  void serve(const Work& outermost);

  // Runs an inner loop on this thread and on up to `most_helpers` idle ones.
  void share(const Work& work, int most_helpers);

 private:
  struct Loop {
    const Work& work;
    int vacancies;
    std::atomic<int> helpers = 0;
  };

  std::mutex mutex_;
  std::condition_variable work_offered_, helper_left_;
  std::vector<Loop*> open_;  // those with vacancies
  std::atomic<int> n_open_ = 0;
  std::atomic<int> n_busy_ = 0;  // threads in the outermost loop
};

}  // namespace fastelm
