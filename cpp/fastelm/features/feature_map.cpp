#include "fastelm/features/feature_map.hpp"

#include <cmath>

#include "fastelm/features/direct_links.hpp"
#include "fastelm/linalg/svd.hpp"

namespace fastelm {
namespace {

constexpr Index kCachedCells = 1 << 13;

void add_multiple(double factor, const double* from, double* to, Index count) {
  for (Index i = 0; i < count; ++i) to[i] += factor * from[i];
}

std::vector<double> sums_at_zero(const Layer<double>& layer, const Scaling& scaling) {
  std::vector<double> sums(layer.biases, layer.biases + layer.n_neurons());
  for (Index j = 0; j < layer.n_features(); ++j) {
    if (scaling.offset[j] == 0) continue;
    add_multiple(scaling(j, 0), layer.weights_transposed.column(j), sums.data(), layer.n_neurons());
  }
  return sums;
}

}  // namespace

double Scaling::operator()(Index column, double x) const {
  const double s = (x - offset[column]) / spread[column], beyond = std::abs(s) - kRobustKnee;
  return soft_tails && beyond > 0 ? std::copysign(kRobustKnee + std::log1p(beyond), s) : s;
}

MappedRows::MappedRows(const UserMatrix& x, const FeatureMap& map) : x_(x), map_(map) {
  const auto require_columns = [&](Index count) {
    if (count == x.n_columns) return;
    throw std::invalid_argument("X and the feature map differ in their number of features");
  };
  require_columns(std::ssize(map.scaling.offset));
  require_columns(std::ssize(map.scaling.spread));
  const Index n_looked_up = map.lookups ? map.lookups->n_outputs : 0;
  for (const auto& neurons : map.groups) {
    require_columns(neurons->n_inputs() - (neurons->as_layer() ? 0 : n_looked_up));
    n_neurons_ += neurons->count();
    if (!x.sparse()) continue;
    const Layer<double>* layer = neurons->as_layer();
    at_zero_.push_back(layer ? sums_at_zero(*layer, map.scaling) : std::vector<double>());
  }
}

double MappedRows::inverse_length(Index row) const {
  if (!map_.scaling.unit_rows) return 1;
  double largest = 0, squares = 0;
  x_.for_entries(row, [&](Index, double x) { largest = std::max(largest, std::abs(x)); });
  if (largest == 0 || std::isinf(largest)) return 1;
  const double unit = unit_scale(largest);  // keeps the squares from overflowing or vanishing
  x_.for_entries(row, [&](Index, double x) { squares += (x * unit) * (x * unit); });
  return unit / std::sqrt(squares);
}

template <class T>
BasicMatrix<T> MappedRows::scaled(Indices rows) const {
  BasicMatrix<T> result(x_.n_columns, std::ssize(rows));
  const double *offset = map_.scaling.offset.data(), *spread = map_.scaling.spread.data();
  for (Index i = 0; i < result.cols; ++i) {
    const double factor = inverse_length(rows[i]);
    T* out = result.column(i);
    const auto put = [=](Index j, double x) {
      out[j] = static_cast<T>((x - offset[j]) / spread[j] * factor);
    };
    const auto put_softly = [&](Index j, double x) { out[j] = static_cast<T>(map_.scaling(j, x)); };
    for (Index j = 0; j < x_.n_columns && x_.sparse(); ++j) put_softly(j, 0);
    // The usual case has a loop of its own, which the compiler can vectorise.
    map_.scaling.soft_tails ? x_.for_entries(rows[i], put_softly) : x_.for_entries(rows[i], put);
  }
  return result;
}

template BasicMatrix<double> MappedRows::scaled(Indices) const;
template BasicMatrix<float> MappedRows::scaled(Indices) const;

Matrix MappedRows::inputs(Indices rows) const {
  Matrix x = scaled<double>(rows);
  if (!map_.lookups) return x;
  Matrix both(x.rows + map_.lookups->n_outputs, x.cols);
  copy(x, both.row_range(0, x.rows));
  map_.lookups->fill(x, both.row_range(x.rows, both.rows - x.rows));
  return both;
}

void MappedRows::fill_from_sparse(Index k, Indices rows, Index first, View out) const {
  std::vector<double> steps;  // s(x) - s(0)
  std::vector<Index> columns, starts{0};
  const Scaling& s = map_.scaling;
  for (Index row : rows) {
    const double factor = inverse_length(row);
    x_.for_entries(row, [&](Index j, double x) {
      steps.push_back(s.soft_tails ? s(j, x) - s(j, 0) : x / s.spread[j] * factor);
      columns.push_back(j);
    });
    starts.push_back(std::ssize(steps));
  }
  Layer<double> part = group(k).as_layer()->neurons(first, out.rows);
  part.biases = at_zero_[k].data() + first;
  const UserMatrix x{.n_rows = std::ssize(rows),
                     .n_columns = x_.n_columns,
                     .doubles = steps.data(),
                     .starts = starts.data(),
                     .columns = columns.data()};
  hidden_block(UserLayer<double>::of(part), x, HiddenOrder::kColumnPerSample, out);
}

void MappedRows::fill(Indices rows, View out) const {
  if (n_groups() == 1 && dynamic_cast<const DirectLinks*>(&group(0))) {
    // No product gains from many rows, so a few at a time stay in the cache.
    const Index step = ceil_div(kCachedCells, n_neurons_);
    for (Index first = 0; first < out.cols; first += step) {
      const Index count = std::min(step, out.cols - first);
      group(0).fill(scaled<double>(rows.subspan(first, count)), out.columns(first, count));
    }
    return;
  }
  Matrix x;
  for (Index k = 0, first = 0; k < n_groups(); first += group(k++).count()) {
    const View part = out.row_range(first, group(k).count());
    if (x_.sparse() && group(k).as_layer()) {
      fill_from_sparse(k, rows, 0, part);
      continue;
    }
    if (x.empty()) x = inputs(rows);
    group(k).fill(x.row_range(0, group(k).n_inputs()), part);
  }
}

void hidden_matrix(Team& team, const MappedRows& mapped, Indices rows, HiddenOrder order,
                   View out) {
  const bool per_sample = order == HiddenOrder::kColumnPerSample;
  if ((per_sample ? out.rows : out.cols) != mapped.n_neurons() ||
      (per_sample ? out.cols : out.rows) != std::ssize(rows)) {
    throw std::invalid_argument("H needs an entry for each row and neuron");
  }
  const bool one_layer = mapped.n_groups() == 1 && mapped.group(0).as_layer();
  if (one_layer && !mapped.x().sparse()) {
    const Matrix x = mapped.scaled<double>(rows);
    return hidden<double>(team, *mapped.group(0).as_layer(), x, order, out);
  }
  team.for_blocks(std::ssize(rows), kBlockRows, [&](Index first, Index count) {
    if (per_sample) return mapped.fill(rows.subspan(first, count), out.columns(first, count));
    Matrix block(mapped.n_neurons(), count);
    mapped.fill(rows.subspan(first, count), block);
    transpose(block, out.row_range(first, count));
  });
}

}  // namespace fastelm
