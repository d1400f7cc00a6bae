// Whether noisy points follow a straight line up to one end of their range.
#pragma once

#include <optional>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::guided {

struct Point {
  double x, y, weight;
};

struct PlainLine {
  double slope, at_end;
  // The change of slope from the first window to the last as a share of it, and its standard error.
  double bend, bend_error;
};

// Of the points with x from `start` to `end`. It is plain if each of a few windows has about its
// slope, and the points in the last one would have shown another slope if there were one.
std::optional<PlainLine> plain_line(std::span<const Point> points, double start, double end);

}  // namespace fastelm::guided
