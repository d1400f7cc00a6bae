#include "fastelm/models/guided/ridges.hpp"

#include <map>

namespace fastelm::guided {
namespace {

constexpr Index kRowsPerProduct = 1536, kRowsPerTask = 96;
constexpr int kLowestStep = -10, kHighestStep = 5;
// Products in float32 round the Gram matrix by about 1e-7 of its diagonal. This share of the
// diagonal is always added, to keep that error from mattering.
constexpr double kRoundingRidge = 1e-6;
// A smaller penalty must lower the held-out error by this share to be worth another step.
constexpr double kLeastGain = 1e-3;

double penalty_diagonal(const Design& design, Index j) {
  return design.penalty(j, design.penalty.cols == 1 ? 0 : j);
}

// sum_i w_i |[h_i, 1] S - t_i|^2, from the Gram matrix of [h, 1, t].
double squared_error(Team& team, ConstView gram, ConstView solution) {
  const Index n = solution.rows;
  const Matrix fitted = symmetric_product(team, gram.leading(n), solution);
  double error = 0;
  for (Index k = 0; k < solution.cols; ++k) {
    error += gram(n + k, n + k);
    for (Index j = 0; j < n; ++j) error += solution(j, k) * (fitted(j, k) - 2 * gram(j, n + k));
  }
  return error;
}

}  // namespace

Ridges::Ridges(const Data& data, std::vector<Design> designs, Index most_guides, int first_step,
               bool search)
    : data_(data), fits_(designs.size()) {
  data.team.parallel_for(data.n_splits(), [&](Index s) {
    const Split& split = data.splits[s];
    Fit& fit = fits_[s];
    fit.design = std::move(designs[s]);
    const Index count = fit.design.count;
    FloatMatrix sample(count, std::min(split.n_guides, kRowsPerTask));
    fit.design.fill(0, sample);
    fit.origin.resize(count);
    for (Index i = 0; i < sample.cols; ++i) {
      for (Index j = 0; j < count; ++j) fit.origin[j] += sample(j, i) / float(sample.cols);
    }
    fit.gram = gram_of(s, 0, std::min(split.n_guides, most_guides));
    fit.held_out_gram = gram_of(s, split.n_guides, split.n_held_out());
    double squares = 1e-6, penalties = 0;
    for (Index j = 0; j < count; ++j) {
      squares += fit.gram(j, j);
      penalties += penalty_diagonal(fit.design, j);
    }
    fit.unit = squares / penalties;
  });
  choose_penalty(first_step, search);
  data.team.parallel_for(data.n_splits(), [&](Index s) {
    const Matrix held_out_gram = std::move(fits_[s].held_out_gram);
    add_scaled(1, held_out_gram, fits_[s].gram);
  });
}

void Ridges::fill_centred(Index s, Index first, Floats h) const {
  const Fit& fit = fits_[s];
  fit.design.fill(first, h);
  for (Index i = 0; i < h.cols; ++i) {
    for (Index j = 0; j < h.rows; ++j) h(j, i) -= fit.origin[j];
  }
}

Matrix Ridges::gram_of(Index s, Index first, Index count) const {
  const Targets& targets = data_.splits[s].targets;
  const Index width = fits_[s].design.count, order = width + 1 + data_.n_outputs();
  Matrix gram = zeros(data_.team, order, order);
  const Index length = ceil_div(count, ceil_div(count, kRowsPerProduct));
  FloatMatrix storage(ceil_div(order, 16) * 16, length);  // each column starts a cache line
  const Floats block = storage.row_range(0, order);
  for (Index start = first; start < first + count; start += length) {
    const Index n = std::min(length, first + count - start);
    data_.team.for_blocks(n, kRowsPerTask, [&](Index offset, Index some) {
      fill_centred(s, start + offset, block.block(0, offset, width, some));
      for (Index i = offset; i < offset + some; ++i) {
        float* row = block.column(i);
        row[width] = 1;
        std::copy_n(targets.values.column(start + i), data_.n_outputs(), row + width + 1);
        const float factor = std::sqrt(targets.weights[start + i]);
        for (Index j = 0; j < order; ++j) row[j] *= factor;
      }
    });
    add_gram(data_.team, block.columns(0, n), gram);
  }
  return gram;
}

Matrix Ridges::solve(const Fit& fit, int step) const {
  const Index width = fit.design.count, n = width + 1;
  const double penalty = fit.unit * std::pow(4.0, step);
  Matrix system(n, n);
  // If rounding has made the matrix indefinite all the same, a larger share cures that.
  for (double share = kRoundingRidge; share < 1e3; share *= 8) {
    data_.team.for_blocks(n, 128, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        std::copy_n(fit.gram.column(j), j + 1, system.column(j));
        system(j, j) *= 1 + share;
        if (j == width) continue;
        system(j, j) += penalty * penalty_diagonal(fit.design, j);
        if (fit.design.penalty.cols == 1) continue;
        for (Index i = 0; i < j; ++i) system(i, j) += penalty * fit.design.penalty(i, j);
      }
    });
    if (cholesky(data_.team, system) < n) continue;
    Matrix solution = copy_of(fit.gram.block(0, n, n, data_.n_outputs()));
    solve_cholesky(data_.team, system, solution);
    return solution;
  }
  throw std::logic_error("a ridge of bounded neurons is not positive definite");
}

void Ridges::choose_penalty(int first_step, bool search) {
  struct Trial {
    std::vector<Matrix> solutions;
    double error = 0;
  };
  std::map<int, Trial> trials;
  const auto error_at = [&](int step) {
    Trial& trial = trials[step];
    if (!trial.solutions.empty()) return trial.error;
    trial.solutions.resize(fits_.size());
    std::vector<double> errors(fits_.size());
    data_.team.parallel_for(data_.n_splits(), [&](Index s) {
      trial.solutions[s] = solve(fits_[s], step);
      errors[s] = squared_error(data_.team, fits_[s].held_out_gram, trial.solutions[s]);
    });
    for (double error : errors) trial.error += error;
    return trial.error;
  };
  const auto gains = [&](int to, double least) {
    return error_at(to) < (1 - least) * error_at(step_);
  };
  step_ = first_step = std::clamp(first_step, kLowestStep, kHighestStep);
  while (search && step_ > kLowestStep && gains(step_ - 1, kLeastGain)) --step_;
  while (search && step_ >= first_step && step_ < kHighestStep && gains(step_ + 1, 0)) ++step_;
  error_ = error_at(step_);
  for (Index s = 0; s < data_.n_splits(); ++s)
    fits_[s].solution = std::move(trials[step_].solutions[s]);
}

void Ridges::outputs(Index s, Index first, Floats out) const {
  const Index width = fits_[s].design.count;
  const FloatMatrix solution = in_float32(fits_[s].solution);
  data_.team.for_blocks(out.cols, kRowsPerTask, [&](Index offset, Index count) {
    FloatMatrix h(width + 1, count);
    fill_centred(s, first + offset, h.row_range(0, width));
    for (Index i = 0; i < count; ++i) h(width, i) = 1;
    blas::gemm(1, solution, Op::T, h, Op::N, 0, out.columns(offset, count));
  });
}

FloatMatrix Ridges::held_out() const {
  FloatMatrix result(data_.n_outputs(), data_.n_held_out());
  data_.team.parallel_for(data_.n_splits(), [&](Index s) {
    const Split& split = data_.splits[s];
    outputs(s, split.n_guides, result.columns(data_.first_held_out(s), split.n_held_out()));
  });
  return result;
}

std::vector<Part> Ridges::finish(const std::function<void(Index, Part&)>& describe) const {
  std::vector<Part> parts(fits_.size());
  data_.team.parallel_for(data_.n_splits(), [&](Index s) {
    const Fit& fit = fits_[s];
    const Index width = fit.design.count;
    const Matrix solution = solve(fit, step_);
    Part& part = parts[s];
    part.weights = transposed(solution.row_range(0, width));
    part.intercept = transposed(solution.row_range(width, 1));
    for (Index j = 0; j < width; ++j)
      add_scaled(-fit.origin[j], part.weights.columns(j, 1), part.intercept);
    describe(s, part);
  });
  return parts;
}

}  // namespace fastelm::guided
