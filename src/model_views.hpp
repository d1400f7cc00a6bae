// The estimators' arguments and state as the core sees them. Views borrow from the arguments of
// the call, so an array of the wrong type or order is refused instead of converted.
#pragma once

#include "fastelm/readout/fit.hpp"
#include "layer_view.hpp"

namespace fastelm::python {

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class T = double>
Array<T> borrow(py::handle array) {
  require(py::isinstance<Array<T>>(array), "expected a contiguous array of the core's own type");
  return py::reinterpret_borrow<Array<T>>(array);
}

// An aligned float array (N, d) with any strides, or compressed rows as (values, columns, starts,
// d).
inline fastelm::Features features_view(py::handle x) {
  const bool sparse = py::isinstance<py::tuple>(x);
  const py::array values =
      sparse ? py::object(x[py::int_(0)]) : py::reinterpret_borrow<py::object>(x);
  fastelm::Features features;
  if (py::isinstance<py::array_t<float>>(values)) {
    features.floats = static_cast<const float*>(values.data());
  } else {
    require(py::isinstance<py::array_t<double>>(values), "X must be float32 or float64");
    features.doubles = static_cast<const double*>(values.data());
  }
  if (!sparse) {
    require(values.ndim() == 2, "X must be a matrix");
    features.n_rows = values.shape(0);
    features.n_columns = values.shape(1);
    features.row_stride = values.strides(0) / values.itemsize();
    features.column_stride = values.strides(1) / values.itemsize();
    return features;
  }
  const Indices columns = elements(borrow<Index>(x[py::int_(1)]));
  const Indices starts = elements(borrow<Index>(x[py::int_(2)]));
  features.n_rows = std::ssize(starts) - 1;
  features.n_columns = x[py::int_(3)].cast<Index>();
  features.starts = starts.data();
  features.columns = columns.data();
  require(!starts.empty() && starts.front() >= 0 && std::is_sorted(starts.begin(), starts.end()) &&
              starts.back() <= std::min<Index>(values.size(), std::ssize(columns)) &&
              std::all_of(columns.begin(), columns.begin() + starts.back(),
                          [&](Index j) { return j >= 0 && j < features.n_columns; }),
          "the sparse matrix X is damaged: an index is out of range");
  return features;
}

// (W', biases, slopes, activation, offset, spread, unit_rows)
inline fastelm::Network network_view(const py::tuple& parts) {
  const auto layer = layer_view<double>(borrow(parts[0]), borrow(parts[1]), borrow(parts[2]),
                                        parts[3].cast<const Activation&>());
  const Array<> offset = borrow(parts[4]), spread = borrow(parts[5]);
  require(offset.size() == layer.n_features() && spread.size() == layer.n_features(),
          "the scaling and the input weights differ in their number of features");
  return {layer, offset.data(), spread.data(), parts[6].cast<bool>()};
}

// (labels (N,) or T' (M, N), M, weights, rate of sampled dropout, seed, rows in earlier batches)
struct TrainingRows {
  TrainingRows(const py::tuple& parts, Index n_rows)
      : targets{parts[1].cast<Index>()},
        weights(borrow(parts[2]).data()),
        masking{parts[3].cast<double>(), parts[4].cast<readout::Key>(), parts[5].cast<Index>()} {
    const bool labelled = py::isinstance<Array<Index>>(parts[0]);
    if (labelled) targets.labels = borrow<Index>(parts[0]).data();
    if (!labelled) targets.values = borrow(parts[0]).data();
    require(targets.n_outputs > 0 && borrow(parts[2]).size() == n_rows &&
                py::array(parts[0]).size() == n_rows * (labelled ? 1 : targets.n_outputs),
            "X, the targets and the weights differ in their number of rows");
  }

  readout::Examples examples(const fastelm::Inputs& inputs) const {
    return {inputs, targets, weights, masking};
  }

  readout::Targets targets;
  const double* weights;
  readout::Masking masking;
};

// (alpha or None, rate of expected dropout)
inline readout::Penalty penalty_from(py::handle parts) {
  const auto [alpha, rate] = parts.cast<std::pair<std::optional<double>, double>>();
  return {alpha, rate};
}

// (classifies, fit_intercept, calibrates)
inline readout::Task task_from(const py::tuple& parts) {
  return {parts[0].cast<bool>(), parts[1].cast<bool>(), parts[2].cast<bool>()};
}

// Evidence is a dict of numbers and C-ordered arrays, which docs/model-format.md describes. The
// sample is padded to `slots` with rows of weight zero.
inline py::dict evidence_fields(readout::Evidence evidence, Index slots = 0) {
  using namespace py::literals;
  readout::Sample& sample = evidence.sample;
  readout::Summary& summary = evidence.summary;
  const Index length = sample.columns.rows;
  if (sample.size() < slots) {
    Matrix padded = Matrix::zeros(length, slots);
    copy(sample.columns, padded.columns(0, sample.size()));
    sample.columns = std::move(padded);
    sample.keys.resize(slots);
    sample.weights.resize(slots);
  }
  if (summary.moments.empty()) summary = {{}, 0, Matrix::zeros(length, 1), Matrix(0, length)};
  return py::dict("n_rows"_a = evidence.n_rows, "n_neurons"_a = evidence.n_neurons,
                  "mask_rate"_a = evidence.mask_rate, "complete"_a = sample.complete,
                  "form"_a = int(summary.form), "weight"_a = summary.weight,
                  "keys"_a = py::array(sample.size(), sample.keys.data()),
                  "weights"_a = py::array(sample.size(), sample.weights.data()),
                  "sample"_a = to_array(std::move(sample.columns)).attr("T"),
                  "mean"_a = py::array(length, summary.mean.data),
                  "moments"_a = to_array(std::move(summary.moments)).attr("T"));
}

inline readout::Evidence evidence_from(const py::dict& fields) {
  const auto keys = elements(borrow<readout::Key>(fields["keys"]));
  const auto weights = elements(borrow(fields["weights"]));
  const ConstView columns = view(borrow(fields["sample"].attr("T")));
  const ConstView mean = view(borrow(fields["mean"]));
  const ConstView moments = view(borrow(fields["moments"].attr("T")));
  const Index n_neurons = fields["n_neurons"].cast<Index>();
  const Index size = std::find(weights.begin(), weights.end(), 0.0) - weights.begin();
  const auto form = readout::Form(fields["form"].cast<int>());
  const bool complete = fields["complete"].cast<bool>();
  require(size > 0 && keys.size() == weights.size() && columns.cols == std::ssize(keys) &&
              n_neurons > 0 && columns.rows > n_neurons && mean.rows == columns.rows &&
              moments.cols == columns.rows &&
              (form == readout::Form::kNone ? complete && moments.rows == 0
                                            : moments.rows == n_neurons),
          "the model's summary of its training rows is damaged; fit it again");
  return {n_neurons,
          fields["n_rows"].cast<Index>(),
          fields["mask_rate"].cast<double>(),
          {{keys.begin(), keys.begin() + size},
           {weights.begin(), weights.begin() + size},
           copy_of(columns.columns(0, size)),
           complete},
          {form, fields["weight"].cast<double>(), copy_of(mean), copy_of(moments)}};
}

}  // namespace fastelm::python
