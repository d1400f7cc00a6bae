#include "fastelm/models/guided/targets/plain_line.hpp"

#include <cmath>

#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::guided {

using namespace tuning::trends;

std::optional<Line> line_through(std::span<const Point> all, double from, double to) {
  std::vector<Point> points;
  for (const Point& point : all) {
    if (point.x >= from && point.x <= to) points.push_back(point);
  }
  const double n = double(points.size());
  if (n < kLeastRowsInWindow) return {};
  double total = 0, mean_x = 0, mean_y = 0, scatter = 0, product = 0, variance = 0;
  for (const auto [x, y, weight] : points) {
    total += weight;
    mean_x += weight / total * (x - mean_x);
    mean_y += weight / total * (y - mean_y);
  }
  for (const auto [x, y, weight] : points) {
    scatter += weight * (x - mean_x) * (x - mean_x);
    product += weight * (x - mean_x) * (y - mean_y);
  }
  if (!(scatter > total * std::pow(kLeastSpreadInWindow * (to - from), 2))) return {};
  const double slope = product / scatter;
  for (const auto [x, y, weight] : points) {
    variance += std::pow(weight * (x - mean_x) * (y - mean_y - slope * (x - mean_x)), 2);
  }
  return Line{slope, std::sqrt(variance * n / (n - 2)) / scatter, mean_y - slope * mean_x};
}

std::optional<PlainLine> plain_line(std::span<const Point> points, double start, double end) {
  const std::optional<Line> whole = line_through(points, start, end);
  if (!whole) return {};
  const double size = std::abs(whole->slope), span = end - start;
  const auto gap = [&](const Line& own) { return std::abs(own.slope - whole->slope); };
  const auto bends = [&](const Line& own) {
    return gap(own) > kMostBend * size + kErrorsOfChance * own.error;
  };
  std::vector<Line> windows;
  for (int k = 0; k < kWindows; ++k) {
    const double to = std::lerp(start + kWindowShare * span, end, double(k) / (kWindows - 1));
    const std::optional<Line> own = line_through(points, to - kWindowShare * span, to);
    if (!own || bends(*own)) return {};
    windows.push_back(*own);
  }
  const Line &first = windows.front(), &last = windows.back();
  if (!(last.error < kMostErrorAtEnd * size && gap(last) < kMostGapAtEnd * size)) return {};
  const std::optional<Line> tip = line_through(points, end - kTipShare * span, end);
  if (tip && gap(*tip) > kMostGapAtEnd * size && bends(*tip)) return {};
  double strayed = 0, leverage = 0;
  for (const auto [x, y, weight] : points) {
    if (x <= end) continue;
    strayed += weight * (x - end) * (y - whole->at_zero - whole->slope * x);
    leverage += weight * (x - end) * (x - end);
  }
  if (std::abs(strayed) > kMostGapAtEnd * size * leverage) return {};
  return PlainLine{whole->slope, whole->at_zero, std::abs(last.slope - first.slope) / size,
                   std::hypot(first.error, last.error) / size};
}

}  // namespace fastelm::guided
