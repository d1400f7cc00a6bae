#include "fastelm/evidence/row_source.hpp"

#include "fastelm/features/feature_map.hpp"

namespace fastelm {

void RowSource::load_matrices(Team& team, Indices rows, View h, View t) const {
  team.for_blocks(std::ssize(rows), kBlockRows, [&](Index first, Index count) {
    Matrix columns(length(), count);
    load(rows.subspan(first, count), columns);
    transpose(columns.row_range(0, h.cols), h.row_range(first, count));
    transpose(columns.row_range(h.cols, t.cols), t.row_range(first, count));
  });
}

void GivenRows::load(Indices rows, View out) const {
  h_.load(rows, out.row_range(0, n_neurons()));
  UserMatrix::of(t_).load(rows, out.row_range(n_neurons(), n_outputs()));
}

}  // namespace fastelm
