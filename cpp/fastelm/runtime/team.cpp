#include "fastelm/runtime/team.hpp"

#include <exception>

#include "fastelm/runtime/errors.hpp"
#include "fastelm/runtime/region.hpp"

#ifdef _OPENMP
#include <omp.h>
#ifndef _WIN32
#include <pthread.h>
#endif
#endif

namespace fastelm {
namespace {

std::atomic<int (*)(int)> set_blas_threads = nullptr;

#ifdef _OPENMP
// The one of our parallel regions, as opposed to the caller's own, that this thread is in.
thread_local Region* own_region = nullptr;
std::atomic<bool> pool_started = false, pool_lost = false;

void run_on_threads(int threads, Index pieces, const Work& work) {
  const int wanted = int(std::min<Index>(own_region ? omp_get_num_threads() : threads, pieces));
  if (wanted == 1 || pool_lost) return work();
  if (own_region) return own_region->share(work, wanted - 1);
  pool_started = true;
  Region region;
#pragma omp parallel num_threads(threads)
  {
    own_region = &region;
    const auto set_count = set_blas_threads.load();
    const int old_count = set_count ? set_count(1) : 0;
    region.serve(work);
    if (set_count) set_count(old_count);
    own_region = nullptr;
  }
}

// A forked child would wait for ever on the runtime's pool, whose threads it does not inherit.
#if defined(KMP_VERSION_MAJOR) && !defined(_WIN32)
// LLVM's runtime has handlers for that, but scikit-learn turns them off (KMP_INIT_AT_FORK).
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { pool_lost = pool_started.load(); });
#elif !defined(_WIN32)
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
#else
void run_on_threads(int, Index, const Work& work) { work(); }
#endif

}  // namespace

void limit_workers_with(int (*set_count)(int)) { set_blas_threads = set_count; }

Team::Team(int threads, std::function<void()> poll)
    : threads_(std::max(threads, 1)), poll_(std::move(poll)) {}

void Team::checkpoint() {
  if (cancelled_) throw Cancelled();
  if (!poll_ || std::this_thread::get_id() != owner_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_poll_ < std::chrono::milliseconds(100)) return;
  last_poll_ = now;
  try {
    poll_();
  } catch (...) {
    cancel();
    throw;
  }
}

void Team::parallel_for(Index count, const std::function<void(Index)>& body) {
  if (count <= 1) {
    checkpoint();
    if (count == 1) body(0);
    return;
  }
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false, cancelled = false;
  std::exception_ptr failure;
  run_on_threads(threads_, count, [&]() noexcept {
    try {
      for (Index piece = next++; piece < count; piece = next++) {
        checkpoint();
        body(piece);
      }
    } catch (const Cancelled&) {  // kept apart, so that it cannot hide what caused it
      next = count;
      cancelled = true;
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
  if (cancelled) throw Cancelled();
}

void Team::for_blocks(Index total, Index block, const std::function<void(Index, Index)>& body) {
  if (total <= 0) return;
  // Equal lengths, in whole cache lines where the limit allows, leave no sliver at the end.
  const Index length = std::min(block, ceil_div(ceil_div(total, ceil_div(total, block)), 8) * 8);
  parallel_for(ceil_div(total, length), [&](Index piece) {
    body(piece * length, std::min(length, total - piece * length));
  });
}

int openmp_version() {
#ifdef _OPENMP
  return _OPENMP;
#else
  return 0;
#endif
}

}  // namespace fastelm
