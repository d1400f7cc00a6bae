// Runs the core's tests on the BLAS and LAPACK that this program is linked to.
#include <cstdio>

#include "check.hpp"
#include "fastelm/simd/hash.hpp"

namespace fastelm::test {
namespace {

auto& all_tests() {
  static std::vector<std::pair<const char*, void (*)(Team&)>> tests;
  return tests;
}

}  // namespace

Test::Test(const char* name, void (*body)(Team&)) { all_tests().emplace_back(name, body); }

Matrix random_matrix(Index rows, Index cols) {
  static std::uint64_t drawn = 0;
  Matrix a(rows, cols);
  for (Index j = 0; j < cols; ++j) {
    for (Index i = 0; i < rows; ++i)
      a(i, j) = double(std::int64_t(simd::mix(1, drawn++))) * 0x1p-63;
  }
  return a;
}

Matrix random_matrix(Team& team, Index rows, Index cols, Index rank) {
  const Matrix left = random_matrix(rows, rank);
  return product(team, left, Op::N, random_matrix(rank, cols));
}

double relative_error(ConstView actual, ConstView expected) {
  Matrix difference = copy_of(actual);
  add_scaled(-1, expected, difference);
  return max_abs(difference) / max_abs(expected);
}

}  // namespace fastelm::test

int main() {
  int failures = 0;
  for (const auto& [name, body] : fastelm::test::all_tests()) {
    try {
      fastelm::Team team(2);
      body(team);
      std::printf("passed %s\n", name);
    } catch (const std::exception& error) {
      std::printf("FAILED %s: %s\n", name, error.what());
      ++failures;
    }
  }
  return failures > 0;
}
