#include "fastelm/runtime/region.hpp"

#include <chrono>

namespace fastelm {
namespace {

// Waking a sleeping thread takes about this long, so shorter waits are spent awake.
constexpr std::chrono::microseconds kSpin{30};

// `ready` reads atomics, which change under the lock.
template <class Ready>
void wait(std::unique_lock<std::mutex>& lock, std::condition_variable& change, const Ready& ready) {
  if (ready()) return;
  lock.unlock();
  const auto deadline = std::chrono::steady_clock::now() + kSpin;
  while (!ready() && std::chrono::steady_clock::now() < deadline) {
  }
  lock.lock();
  change.wait(lock, ready);
}

}  // namespace

void Region::serve(const Work& outermost) {
  ++n_busy_;
  outermost();
  std::unique_lock lock(mutex_);
  if (--n_busy_ == 0) work_offered_.notify_all();
  while (true) {
    wait(lock, work_offered_, [&] { return n_open_ > 0 || n_busy_ == 0; });
    if (open_.empty()) return;
    Loop& loop = *open_.front();
    if (--loop.vacancies == 0) n_open_ -= int(std::erase(open_, &loop));
    ++loop.helpers;
    lock.unlock();
    loop.work();
    lock.lock();
    n_open_ -= int(std::erase(open_, &loop));  // it has no piece left
    if (--loop.helpers == 0) helper_left_.notify_all();
  }
}

void Region::share(const Work& work, int most_helpers) {
  Loop loop{work, most_helpers};
  std::unique_lock lock(mutex_);
  open_.push_back(&loop);
  ++n_open_;
  lock.unlock();
  for (int helper = 0; helper < most_helpers; ++helper) work_offered_.notify_one();
  work();
  lock.lock();
  n_open_ -= int(std::erase(open_, &loop));
  wait(lock, helper_left_, [&] { return loop.helpers == 0; });
}

}  // namespace fastelm
