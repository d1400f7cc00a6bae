#include "fastelm/features/shared_warps.hpp"

#include <cmath>
#include <cstring>
#include <unordered_map>

namespace fastelm {
namespace {

// Leaves the values clipped to the knots. The rows take each step together, and with no branch.
void find_knots(std::span<const double> knots, std::span<double> values, std::int32_t* below) {
  for (double& value : values) value = std::min(std::max(value, knots.front()), knots.back());
  std::fill_n(below, values.size(), 0);
  for (auto span = std::int32_t(knots.size() - 1); span > 1; span -= span / 2) {
    const std::int32_t half = span / 2;
    for (std::size_t i = 0; i < values.size(); ++i) {
      below[i] += half & -std::int32_t(knots[below[i] + half] <= values[i]);
    }
  }
}

}  // namespace

SharedWarps::SharedWarps(const MappedRows& mapped) : inputs_(mapped.n_groups()) {
  std::unordered_multimap<Index, Index> by_column;
  const auto place_of = [&](const Search& search) {
    for (auto [each, end] = by_column.equal_range(search.column); each != end; ++each) {
      const auto& [column, other, factor, knots] = searches_[each->second];
      if (other == search.other && factor == search.factor && knots.size() == search.knots.size() &&
          std::memcmp(knots.data(), search.knots.data(), knots.size_bytes()) == 0) {
        return each->second;
      }
    }
    by_column.emplace(search.column, std::ssize(searches_));
    searches_.push_back(search);
    return std::ssize(searches_) - 1;
  };
  for (Index k = 0; k < mapped.n_groups(); ++k) {
    const auto* group = dynamic_cast<const WarpedNeurons*>(&mapped.group(k));
    if (!group) continue;
    const auto& [columns, knots, levels] = group->warp();
    const auto& [others, factors] = group->subtraction();
    for (Index j = 0; j < knots.cols; ++j) {
      const double *first = knots.column(j), *end = first + knots.rows;
      const double* last = first[1] == end[-1] ? first + 1 : std::lower_bound(first, end, end[-1]);
      const double factor = factors.empty() ? 0 : factors[j];
      const Search search{columns[j],
                          factor == 0 ? columns[j] : others[j],
                          factor,
                          {first, std::clamp(last + 1, first + 2, end)}};
      inputs_[k].push_back({place_of(search), levels.column(j)});
    }
  }
}

Places SharedWarps::locate(ConstView x) const {
  const Index n = x.cols, n_searches = std::ssize(searches_);
  Places places{{n, n_searches}, {n, n_searches}};
  bool is_finite = true;
  for (Index s = 0; s < n_searches; ++s) {
    const auto [column, other, factor, knots] = searches_[s];
    double* values = places.shares.column(s);
    std::int32_t* below = places.knots.column(s);
    for (Index i = 0; i < n; ++i) {
      is_finite &= std::isfinite(x(column, i));
      is_finite &= std::isfinite(x(other, i));
      values[i] = x(column, i) - factor * x(other, i);
    }
    find_knots(knots, {values, std::size_t(n)}, below);
    // The bounds keep the share finite where two knots are equal, or too far apart to subtract.
    constexpr double kLeast = std::numeric_limits<double>::denorm_min();
    constexpr double kMost = std::numeric_limits<double>::max();
    for (Index i = 0; i < n; ++i) {
      const double low = knots[below[i]], high = knots[below[i] + 1];
      values[i] = std::min(values[i] - low, kMost) / std::min(std::max(high - low, kLeast), kMost);
    }
  }
  if (!is_finite) throw HiddenOverflow("X holds a NaN or an infinity");
  return places;
}

void SharedWarps::fill(Index k, const Places& places, View out) const {
  for (Index j = 0; j < out.cols; ++j) {
    const auto [search, levels] = inputs_[k][j];
    const std::int32_t* below = places.knots.column(search);
    const double* shares = places.shares.column(search);
    double* warped = out.column(j);
    const auto interpolate = [&](const auto& level_below) {
      for (Index i = 0; i < places.shares.rows; ++i) {
        const double* level = level_below(i);
        warped[i] = level[0] + shares[i] * (level[1] - level[0]);
      }
    };
    // An indicator has a loop of its own, which the compiler can vectorise.
    const double ends[] = {levels[0], levels[1]};
    searches_[search].knots.size() == 2
        ? interpolate([&](Index) { return ends; })
        : interpolate([&, first = levels](Index i) { return first + below[i]; });
  }
}

}  // namespace fastelm
