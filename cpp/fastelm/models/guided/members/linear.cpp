#include "fastelm/models/guided/members/linear.hpp"

#include <numeric>

#include "fastelm/models/guided/members/ridges.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::linear;

// Replaces a readout of the inputs themselves by one linear neuron for each output.
void as_linear_neurons(Term& term) {
  const Index n_outputs = term.weights.rows;
  term.neurons = LayerArrays{"identity", std::move(term.weights), Matrix::zeros(n_outputs, 1)};
  term.weights = identity(n_outputs);
}

// The least-squares problem on a split's first rows, with each column centred and divided by its
// range. That leaves the counts of sparse data alone, where standardising would magnify rare ones.
class ConjugateGradients {
 public:
  ConjugateGradients(const Data& data, const Split& split, Index n_fitted)
      : team_(data.team),
        x_(data.table.x),
        rows_(std::span(split.rows).first(n_fitted)),
        weights_(split.targets.weights.data()),
        residuals_(in_float64(split.targets.values.columns(0, n_fitted))),
        slopes_(Matrix::zeros(data.n_outputs(), x_.n_columns)),
        direction_(Matrix::zeros(data.n_outputs(), x_.n_columns)),
        last_squares_(data.n_outputs()) {
    for (const Range& range : column_ranges(data.table, rows_)) {
      unit_.push_back(range.varies() ? 1 / (range.high - range.low) : 0);
    }
    target_mean_ = centre(residuals_);
  }

  ConstView slopes() const { return slopes_; }

  Matrix intercept() const {
    Matrix result = copy_of(target_mean_), fitted = times_rows(slopes_, rows_);
    add_scaled(-1, centre(fitted), result);
    return result;
  }

  // A (n_outputs x d) times the rows.
  Matrix times_rows(ConstView a, std::span<const Row> rows) const {
    Matrix result = Matrix::zeros(a.rows, std::ssize(rows));
    team_.for_blocks(result.cols, kRowsPerTask, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        x_.for_entries(rows[i].source, [&](Index j, double value) {
          for (Index k = 0; k < a.rows; ++k) result(k, i) += a(k, j) * value;
        });
      }
    });
    return result;
  }

  void step() {
    const Index n_outputs = slopes_.rows;
    // The residuals have mean zero, so the columns need not be centred for their gradient.
    Matrix gradient = Matrix::zeros(n_outputs, x_.n_columns);
    for (Index i = 0; i < residuals_.cols; ++i) {
      x_.for_entries(rows_[i].source, [&](Index j, double value) {
        for (Index k = 0; k < n_outputs; ++k)
          gradient(k, j) += weights_[i] * residuals_(k, i) * value * unit_[j];
      });
    }
    for (Index k = 0; k < n_outputs; ++k) {
      const double squares = sum_squares(gradient.row_range(k, 1));
      const double kept = squares / (std::exchange(last_squares_[k], squares) + tuning::kTiny);
      for (Index j = 0; j < gradient.cols; ++j)
        direction_(k, j) = gradient(k, j) * unit_[j] + kept * direction_(k, j);
    }
    Matrix change = times_rows(direction_, rows_);
    centre(change);
    for (Index k = 0; k < n_outputs; ++k) {
      double curvature = kLeastCurvature;
      for (Index i = 0; i < change.cols; ++i)
        curvature += weights_[i] * change(k, i) * change(k, i);
      const double length = last_squares_[k] / curvature;
      add_scaled(length, direction_.row_range(k, 1), slopes_.row_range(k, 1));
      add_scaled(-length, change.row_range(k, 1), residuals_.row_range(k, 1));
    }
  }

 private:
  // Subtracts the weighted mean of the columns, and returns it.
  Matrix centre(View a) const {
    const double total = std::accumulate(weights_, weights_ + a.cols, 0.0);
    Matrix mean = Matrix::zeros(a.rows, 1);
    for (Index i = 0; i < a.cols; ++i) add_scaled(weights_[i] / total, a.columns(i, 1), mean);
    for (Index i = 0; i < a.cols; ++i) add_scaled(-1, mean, a.columns(i, 1));
    return mean;
  }

  Team& team_;
  const UserMatrix& x_;
  std::span<const Row> rows_;
  const float* weights_;
  Matrix residuals_, slopes_, direction_, target_mean_;
  std::vector<double> unit_, last_squares_;
};

// Writes the outputs for the split's held-out rows, and returns their weighted squared error.
double judge(const ConjugateGradients& solver, const Split& split, View outputs) {
  copy(solver.times_rows(solver.slopes(), std::span(split.rows).subspan(split.n_guides)), outputs);
  const Matrix intercept = solver.intercept();
  double error = 0;
  for (Index i = 0; i < outputs.cols; ++i) {
    for (Index k = 0; k < outputs.rows; ++k) {
      const double gap =
          (outputs(k, i) += intercept(k, 0)) - split.targets.values(k, split.n_guides + i);
      error += split.targets.weights[split.n_guides + i] * gap * gap;
    }
  }
  return error;
}

std::vector<Term> wide_terms(const Data& data, const Split& split, Index n_fitted, Index n_steps) {
  ConjugateGradients solver(data, split, n_fitted);
  for (Index step = 0; step < n_steps; ++step) solver.step();
  std::vector<Term> terms(1);
  terms[0].weights = copy_of(solver.slopes());
  terms[0].intercept = solver.intercept();
  as_linear_neurons(terms[0]);
  return terms;
}

}  // namespace

Member fit_linear(const Data& data) {
  const Index d = data.n_columns();
  std::vector<FloatMatrix> points;
  std::vector<Design> designs;
  for (Index s = 0; s < data.n_splits(); ++s) {
    points.push_back(data.warped(s, data.columns[s].straight));
    const auto copy_rows = [x = ConstFloats(points.back())](Index first, Floats h) {
      for (Index i = 0; i < h.cols; ++i) std::copy_n(x.column(first + i), h.rows, h.column(i));
    };
    designs.push_back({d, copy_rows, Matrix(d, 1)});
    fill(designs.back().penalty, 1);
  }
  const auto ridges = std::make_shared<Ridges>(
      data, std::move(designs), Index(tuning::ridges::kUsualGuides), tuning::ridges::kFirstStep);
  return member_of(ridges, [columns = data.columns](Index s, Term& term) {
    term.warp = warp_arrays(columns[s], columns[s].straight);
    as_linear_neurons(term);
  });
}

Footprint linear_footprint(const Shape& shape) {
  const double d = shape.n_columns, neurons = sizeof(double) * d * shape.n_outputs;
  Footprint footprint = Ridges::footprint(shape, d);
  footprint.passing += shape.n_splits * sizeof(float) * d * shape.n_rows;
  footprint.terms = shape.n_splits * (neurons + shape.term_bytes(d, shape.n_outputs));
  return footprint;
}

Member fit_wide_linear(const Data& data) {
  std::vector<ConjugateGradients> solvers;
  for (const Split& split : data.splits) solvers.emplace_back(data, split, split.n_guides);
  Member member;
  Matrix outputs(data.n_outputs(), data.n_held_out());
  double least_error = std::numeric_limits<double>::max();
  Index n_steps = 0;
  for (Index step = 1; step <= std::min(n_steps + kPatience, kMostSteps); ++step) {
    std::vector<double> errors(solvers.size());
    data.team.parallel_for(data.n_splits(), [&](Index s) {
      const Split& split = data.splits[s];
      solvers[s].step();
      errors[s] =
          judge(solvers[s], split, outputs.columns(data.first_held_out(s), split.n_held_out()));
    });
    const double error = std::accumulate(errors.begin(), errors.end(), 0.0);
    if (step > 1 && !(error < (1 - kLeastGain) * least_error)) continue;
    least_error = error;
    n_steps = step;
    member.held_out = in_float32(outputs);
  }
  member.trial = [&data, n_steps](Index s) {
    return wide_terms(data, data.splits[s], data.splits[s].n_guides, n_steps);
  };
  member.finish = [&data, n_steps] {
    return wide_terms(data, data.splits[0], data.splits[0].n_rows(), n_steps);
  };
  return member;
}

Footprint wide_linear_footprint(const Shape& shape) {
  const double slopes = sizeof(double) * shape.n_outputs * shape.n_inputs;
  const double residuals = sizeof(double) * shape.n_outputs * shape.n_rows;
  // A solver holds a direction beside its slopes, and a step adds a gradient and a change.
  const double solver = 2 * slopes + residuals + 2 * sizeof(double) * shape.n_inputs;
  return {.passing = shape.n_splits * solver + shape.splits_at_once() * (slopes + residuals),
          .terms = slopes + shape.term_bytes(0, shape.n_outputs)};
}

}  // namespace fastelm::guided
