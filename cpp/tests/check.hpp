// A test is a function that calls CHECK. main.cpp runs them all.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "fastelm/linalg/dense.hpp"

namespace fastelm::test {

struct Test {
  Test(const char* name, void (*body)(Team&));
};

#define TEST(name)                             \
  void name(Team& team);                       \
  const Test name##_registration(#name, name); \
  void name([[maybe_unused]] Team& team)

#define CHECK(...) \
  ((__VA_ARGS__)   \
       ? void()    \
       : throw std::runtime_error(__FILE__ ":" + std::to_string(__LINE__) + ": " + #__VA_ARGS__))

// Entries from U(-1, 1), different on each call and the same on each run.
Matrix random_matrix(Index rows, Index cols);
Matrix random_matrix(Team& team, Index rows, Index cols, Index rank);

// max |actual - expected| / max |expected|
double relative_error(ConstView actual, ConstView expected);

}  // namespace fastelm::test
