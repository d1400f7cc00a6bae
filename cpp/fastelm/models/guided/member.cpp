#include "fastelm/models/guided/member.hpp"

#include <numeric>

namespace fastelm::guided {

Member mean_of(std::vector<Member> members) {
  const Member& first = members.front();
  Member mean{FloatMatrix::zeros(first.held_out.rows, first.held_out.cols),
              std::vector<double>(first.importance.size()),
              {}};
  std::vector<std::function<std::vector<Term>()>> finishers;
  for (Member& member : members) {
    for (Index i = 0; i < mean.held_out.rows * mean.held_out.cols; ++i) {
      mean.held_out.column(0)[i] += member.held_out.data[i] / float(members.size());
    }
    for (std::size_t j = 0; j < mean.importance.size(); ++j)
      mean.importance[j] += member.importance[j];
    finishers.push_back(std::move(member.finish));
  }
  mean.finish = [finishers] {
    std::vector<Term> terms;
    for (const auto& finish : finishers) std::ranges::move(finish(), std::back_inserter(terms));
    return terms;
  };
  return mean;
}

WarpArrays warp_arrays(const Columns& columns, ConstView levels) {
  return {columns.sources, copy_of(columns.knots), copy_of(levels)};
}

std::vector<double> normalised(std::vector<double> values) {
  const double total = std::accumulate(values.begin(), values.end(), tuning::kTiny);
  for (double& value : values) value /= total;
  return values;
}

FloatMatrix transposed(Team& team, ConstFloats a) {
  constexpr Index kColumnsPerTask = 256;  // each is read a line at a time, and those stay in cache
  FloatMatrix result(a.cols, a.rows);
  team.for_blocks(a.cols, kColumnsPerTask, [&](Index first, Index count) {
    for (Index j = 0; j < a.rows; ++j) {
      for (Index i = first; i < first + count; ++i) result(i, j) = a(j, i);
    }
  });
  return result;
}

double mean_square(ConstFloats points, Index j) {
  const Index n = std::min(points.cols, tuning::kRowsForVariance);
  double sum = 0;
  for (Index i = 0; i < n; ++i) sum += points(j, i) * points(j, i);
  return sum / double(n);
}

}  // namespace fastelm::guided
