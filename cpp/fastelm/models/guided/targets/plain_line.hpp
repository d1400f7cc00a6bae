// Whether noisy points follow a straight line up to one end of their range.
#pragma once

#include <optional>

#include "fastelm/linalg/matrix.hpp"

namespace fastelm::guided {

struct Point {
  double x, y, weight;
};

struct Line {
  double slope, error, at_zero;
};

// Weighted least squares, with White's standard error, which lets the noise differ between points.
// There is none if too few points have an x in that range, or they are too close together.
std::optional<Line> line_through(std::span<const Point> all, double from, double to);

struct PlainLine {
  double slope, at_zero;
  // The change of slope from the first window to the last as a share of it, and its standard error.
  double bend, bend_error;
};

// Of the points with x from `start` to `end`. It is plain if each of a few windows has about its
// slope, and the points in the last one would have shown another slope if there were one. Any
// points beyond `end` must go on at about that slope.
std::optional<PlainLine> plain_line(std::span<const Point> points, double start, double end);

}  // namespace fastelm::guided
