#include "fastelm/models/guided/targets/pilot.hpp"

#include "fastelm/models/guided/members/ridges.hpp"
#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::guided {

using namespace tuning::pilot;

std::vector<double> squared_correlations(ConstFloats points, std::span<const double> values) {
  const double n = double(points.cols);
  double mean = 0, scatter = tuning::kTiny;
  for (double value : values) mean += value / n;
  std::vector<double> sums(points.rows), squares(points.rows), products(points.rows);
  for (Index i = 0; i < points.cols; ++i) {
    scatter += (values[i] - mean) * (values[i] - mean);
    for (Index j = 0; j < points.rows; ++j) {
      const double x = points(j, i) - points(j, 0);
      sums[j] += x;
      squares[j] += x * x;
      products[j] += x * (values[i] - mean);
    }
  }
  for (Index j = 0; j < points.rows; ++j) {
    products[j] *= products[j] / (squares[j] - sums[j] * sums[j] / n + tuning::kTiny) / scatter;
  }
  return products;
}

Pilot::Pilot(const Data& data, Random random)
    : data_(data), neurons_(data.n_splits()), step_(kFirstStep) {
  data.team.parallel_for(data.n_splits(), [&](Index s) {
    const Index n = std::min(data.splits[s].n_guides, kMostGuides);
    const ConstFloats points = data.points[s].columns(0, n);
    const float* targets = data.splits[s].targets.values.data;
    const std::vector<double> merits =
        squared_correlations(points, std::vector<double>(targets, targets + n));
    std::vector<Index> best = first_indices(points.rows);
    std::ranges::stable_sort(best, std::greater(), [&](Index j) { return merits[j]; });
    best.resize(std::min(points.rows, kMostColumns));
    for (Index j : best) neurons_[s].push_back({j, j, 0, 0, std::numeric_limits<float>::lowest()});

    Random own = random.stream(s);
    // The product of two draws favours the best columns.
    const auto column = [&] { return best[own.below(1 + own.below(std::ssize(best)))]; };
    for (Index k = 0; k < std::min(kMostHinges, n / kGuidesPerHinge); ++k) {
      const Index first = best[k / 2 % std::min(std::ssize(best), kBentColumns)], second = column();
      const Index row = own.below(n);
      const float factor = k % 2 == 0 ? 0 : own.coin() ? 1 : -1;
      const float knee = points(first, row) + factor * points(second, row);
      neurons_[s].push_back({first, second, factor, knee, 0});
    }
  });
}

std::vector<FloatMatrix> Pilot::fit() {
  std::vector<Design> designs;
  for (Index s = 0; s < data_.n_splits(); ++s) {
    const auto fill_rows = [this, s](Index first_row, Floats h) {
      for (Index i = 0; i < h.cols; ++i) {
        const float* x = data_.points[s].column(first_row + i);
        float* out = h.column(i);
        for (const auto [first, second, factor, knee, least] : neurons_[s]) {
          *out++ = std::max(x[first] + factor * x[second] - knee, least);
        }
      }
    };
    const Index count = std::ssize(neurons_[s]);
    designs.push_back({count, fill_rows, Matrix(count, 1)});
    fill(designs.back().penalty, 1);
  }
  const Ridges ridges(data_, std::move(designs), kMostGuides, step_);
  step_ = ridges.step();
  std::vector<FloatMatrix> outputs;
  for (Index s = 0; s < data_.n_splits(); ++s) {
    ridges.outputs(s, 0, outputs.emplace_back(1, data_.splits[s].n_rows()));
  }
  return outputs;
}

}  // namespace fastelm::guided
