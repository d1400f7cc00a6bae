#include "fastelm/solver/streamed/outputs.hpp"

#include <cmath>

#include "fastelm/linalg/dense.hpp"
#include "fastelm/solver/tuning.hpp"

namespace fastelm::solver {
namespace {

// weights' h + intercepts, skipping the zeros past each width by slabs of neurons.
Matrix apply(Team& team, const NestedModels& models, ConstView h) {
  Matrix out(models.weights.cols, h.cols);
  if (out.empty()) return out;
  for (Index i = 0; i < out.cols; ++i) std::copy_n(models.intercepts.data, out.rows, out.column(i));
  const Index run = out.rows / std::ssize(models.widths);
  const Index slab = std::clamp(h.rows / 4, tuning::kLeastSlab, tuning::kSlab);
  for (Index first = 0; first < h.rows; first += slab) {
    const Index count = std::min(slab, h.rows - first);
    const Index narrower = std::ranges::upper_bound(models.widths, first) - models.widths.begin();
    const Index skipped = run * narrower, rest = out.rows - skipped;
    multiply(team, 1, models.weights.block(first, skipped, count, rest), Op::T,
             h.row_range(first, count), Op::N, 1, out.row_range(skipped, rest));
  }
  return out;
}

// The larger of two sizes, or NaN if either is.
double larger(double a, double b) { return a < b || std::isnan(b) ? b : a; }

// Appends the largest absolute value in each of `n_runs` runs of rows.
void append_largest(ConstView values, Index n_runs, std::vector<double>& largest) {
  // A maximum skips NaN, but a sum keeps it, and both loops can be vectorised.
  std::vector<double> most(values.rows), sums(values.rows);
  for (Index i = 0; i < values.cols; ++i) {
    const double* column = values.column(i);
    for (Index j = 0; j < values.rows; ++j) {
      most[j] = std::max(most[j], std::abs(column[j]));
      sums[j] += std::abs(column[j]);
    }
  }
  for (Index s = 0, j = 0; s < n_runs; ++s) {
    double& own = largest.emplace_back(0);
    for (; j < (s + 1) * values.rows / n_runs; ++j) {
      own = larger(own, std::isnan(sums[j]) ? sums[j] : most[j]);
    }
  }
}

}  // namespace

Index count_largest(std::span<const FoldModels> models) {
  Index count = 0;
  for (const FoldModels& each : models)
    count += each.fitted.widths.size() + each.errors.widths.size();
  return count;
}

Matrix model_outputs(Team& team, const RowSource& source, Indices rows,
                     std::span<const FoldModels> models, std::span<double> largest) {
  const Index n_rows = std::ssize(rows), n_outputs = source.n_outputs();
  const Index n_widths = std::ssize(models[0].fitted.widths);
  for (const FoldModels& each : models) {
    if (each.fitted.weights.rows != source.n_neurons() ||
        each.fitted.weights.cols != n_outputs * n_widths) {
      throw std::invalid_argument("the models and the rows differ in their neurons or outputs");
    }
  }
  Matrix outputs(n_outputs, n_rows * n_widths * std::ssize(models));
  const Index n_tasks = ceil_div(n_rows, tuning::kOutputRows);
  std::vector<std::vector<double>> found(n_tasks);
  team.parallel_for(n_tasks, [&](Index task) {
    const Index first = n_rows * task / n_tasks, count = n_rows * (task + 1) / n_tasks - first;
    Matrix columns(source.length(), count);
    source.load(rows.subspan(first, count), columns);
    const ConstView h = columns.row_range(0, source.n_neurons());
    for (Index fit = 0; const FoldModels& each : models) {
      const Matrix values = apply(team, each.fitted, h);
      for (Index s = 0; s < n_widths; ++s, ++fit) {
        double* out = outputs.column(fit * n_rows + first);
        for (Index m = 0; m < n_outputs; ++m) {
          for (Index i = 0; i < count; ++i) out[i * n_outputs + m] = values(s * n_outputs + m, i);
        }
      }
      append_largest(values, n_widths, found[task]);
      append_largest(apply(team, each.errors, h), std::ssize(each.errors.widths), found[task]);
    }
  });
  for (const std::vector<double>& part : found) {
    std::ranges::transform(part, largest, largest.begin(), larger);
  }
  return outputs;
}

}  // namespace fastelm::solver
