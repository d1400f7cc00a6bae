#include "fastelm/linalg/untouched.hpp"

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace fastelm {

Matrix untouched_zeros(Team& team, Index rows, Index cols) {
#ifdef __linux__
  // Pages that are handed back read as zeros, and take no memory until they are written.
  if (upper_bytes(rows) < sizeof(double) * double(rows) * double(rows)) {
    Matrix result = upper_storage(rows, cols);
    const Index size = rows * cols, page = sysconf(_SC_PAGESIZE) / Index{sizeof(double)};
    const Index whole = size - size % page;
    if (madvise(result.column(0), whole * sizeof(double), MADV_DONTNEED) == 0) {
      std::fill_n(result.column(0) + whole, size - whole, 0.0);
      return result;
    }
  }
#endif
  return zeros(team, rows, cols);
}

}  // namespace fastelm
