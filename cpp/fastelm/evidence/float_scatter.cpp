#include "fastelm/evidence/float_scatter.hpp"

#include <numeric>

#include "fastelm/evidence/gram.hpp"

namespace fastelm {
namespace {

class WidenedRows final : public RowSource {
 public:
  explicit WidenedRows(const FloatRows& rows) : rows_(rows) {}

  Index n_neurons() const override { return rows_.n_neurons; }
  Index n_outputs() const override { return rows_.targets.rows; }
  double weight(Index row) const override { return rows_.weights[row]; }
  // The rows must follow one another.
  void load(Indices rows, View out) const override {
    FloatMatrix h(n_neurons(), std::ssize(rows));
    rows_.fill(rows[0], h);
    for (Index i = 0; i < h.cols; ++i) {
      double* targets = std::copy_n(h.column(i), h.rows, out.column(i));
      std::copy_n(rows_.targets.column(rows[i]), n_outputs(), targets);
    }
  }

 private:
  const FloatRows& rows_;
};

}  // namespace

Summary float_scatter(Team& team, const FloatRows& rows, Index first, Index count) {
  const WidenedRows source(rows);
  std::vector<Index> run(count);
  std::iota(run.begin(), run.end(), first);
  const Matrix no_shift = Matrix::zeros(source.length(), 1);
  return summary_of_gram(team, shifted_gram(team, source, run, no_shift, Precision::kFloat32),
                         true);
}

double float_scatter_bytes(Index n_neurons, Index n_outputs, Index count, int threads) {
  return sizeof(Index) * double(count) +
         gram_workspace_bytes(n_neurons + n_outputs + 1, count, threads);
}

}  // namespace fastelm
