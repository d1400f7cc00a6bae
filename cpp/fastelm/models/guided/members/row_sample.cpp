#include "fastelm/models/guided/members/row_sample.hpp"

#include "fastelm/models/guided/tuning/members.hpp"

namespace fastelm::guided {

using namespace tuning::samples;

Chances chances_for(const Derivatives& all, double count) {
  const Index n = std::min(all.n_rows, kRowsForScale);
  double residuals = kLeastSum, curvatures = kLeastSum;
  for (Index i = 0; i < n; ++i) {
    residuals += std::abs(all.residuals[i]);
    curvatures += all.curvatures[i];
  }
  const double among_these = count * double(n) / double(all.n_rows);
  return {float(among_these * kShareByResidual / residuals),
          float(among_these * (1 - kShareByResidual) / curvatures)};
}

RowSample sample_rows(const Derivatives& all, Chances chances, Random& random) {
  const auto chance = [&](Index i) { return chances.of(all.residuals[i], all.curvatures[i]); };
  // The rows are in random order, so evenly stepping numbers do as well as independent ones.
  const auto start = std::uint32_t(random.bits());
  constexpr std::uint32_t kGoldenStep = 0x9E3779B9;
  const auto n = std::int32_t(all.n_rows);
  std::vector<std::int32_t> rows(n);
  // Each place first says whether its row is taken, in a loop that the compiler can vectorise.
  for (std::int32_t i = 0; i < n; ++i)
    rows[i] = chance(i) * 0x1p31f > float(std::int32_t((start + i * kGoldenStep) >> 1));
  Index count = 0;
  for (std::int32_t i = 0; i < n; ++i) {
    const std::int32_t is_taken = rows[i];
    rows[count] = i;
    count += is_taken;
  }
  RowSample sample{std::move(rows), {}, {}};
  sample.resize(count);
  // In one loop, the compiler would branch round the division, on a test that cannot be predicted.
  std::vector<float> taken_with(count);
  for (Index k = 0; k < count; ++k) taken_with[k] = std::min(chance(sample.rows[k]), 1.0f);
  for (Index k = 0; k < count; ++k) {
    const Index i = sample.rows[k];
    const float factor = 1 / taken_with[k];
    sample.residuals[k] = factor * all.residuals[i];
    sample.curvatures[k] = factor * all.curvatures[i];
  }
  return sample;
}

}  // namespace fastelm::guided
