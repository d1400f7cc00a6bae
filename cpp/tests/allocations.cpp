#include "allocations.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace fastelm::test::allocations {

std::atomic<std::size_t> held = 0, peak = 0;

// Lies just before the bytes that are handed out.
struct Header {
  void* start;
  std::size_t bytes;
};

void* acquire(std::size_t bytes, std::size_t alignment = alignof(std::max_align_t)) {
  alignment = std::max(alignment, alignof(Header));
  void* start = std::malloc(sizeof(Header) + alignment + bytes);
  if (!start) throw std::bad_alloc();
  const std::uintptr_t earliest = reinterpret_cast<std::uintptr_t>(start) + sizeof(Header);
  auto* memory = reinterpret_cast<Header*>((earliest + alignment - 1) / alignment * alignment);
  memory[-1] = {start, bytes};
  const std::size_t now = held += bytes;
  for (std::size_t most = peak; most < now && !peak.compare_exchange_weak(most, now);) continue;
  return memory;
}

void* try_acquire(std::size_t bytes) noexcept {
  try {
    return acquire(bytes);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void release(void* memory) {
  if (!memory) return;
  const Header header = static_cast<Header*>(memory)[-1];
  held -= header.bytes;
  std::free(header.start);
}

}  // namespace fastelm::test::allocations

double fastelm::test::peak_allocated_bytes(const std::function<void()>& work) {
  const std::size_t before = allocations::peak = allocations::held.load();
  work();
  return double(allocations::peak - before);
}

namespace counted = fastelm::test::allocations;

void* operator new(std::size_t bytes) { return counted::acquire(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  return counted::try_acquire(bytes);
}
void* operator new(std::size_t bytes, std::align_val_t to) {
  return counted::acquire(bytes, std::size_t(to));
}
void operator delete(void* memory) noexcept { counted::release(memory); }
void operator delete(void* memory, std::size_t) noexcept { counted::release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { counted::release(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  counted::release(memory);
}
