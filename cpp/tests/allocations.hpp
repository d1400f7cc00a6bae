// Measures memory exactly, by counting what passes through operator new.
#pragma once

#include <functional>

namespace fastelm::test {

// The most bytes that `work` holds at once, on all threads together.
double peak_allocated_bytes(const std::function<void()>& work);

}  // namespace fastelm::test
