#include "fastelm/solver/streamed/sums.hpp"

#include "fastelm/evidence/gram.hpp"
#include "fastelm/linalg/qr.hpp"
#include "fastelm/solver/streamed/thresholds.hpp"

namespace fastelm::solver::streamed {
namespace {

// Calls visit(column of `square`, column of `packed`) for each column of the upper triangle.
template <class Visit>
void for_columns(Team& team, ConstView square, Packed packed, const Visit& visit) {
  team.for_blocks(packed.order, 64, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      visit(square.block(0, j, j + 1, 1), packed.column(j));
    }
  });
}

void add_to_packed(Team& team, ConstView square, Packed packed) {
  for_columns(team, square, packed, [](ConstView from, View to) { add_scaled(1, from, to); });
}

Matrix unpacked(Team& team, Packed packed) {
  Matrix square(packed.order, packed.order);
  unpack(team, ConstPacked({packed.data, std::size_t(packed_size(packed.order))}), 0, square);
  return square;
}

// Calls use(columns) for one load of the examples after another.
template <class Use>
void for_loads(Team& team, const Examples& examples, ConstView origin, const Use& use) {
  const Indices rows = examples.rows();
  const Index n_rows = std::ssize(rows), size = ceil_div(n_rows, ceil_div(n_rows, kLoadedRows));
  Matrix storage(examples.length() + 1, size);
  for (Index first = 0; first < n_rows; first += size) {
    const View columns = storage.columns(0, std::min(size, n_rows - first));
    load_rows(team, examples, rows.subspan(first, columns.cols), origin, columns);
    use(columns);
  }
}

void add_whitened(Team& team, const Examples& examples, const Frame& frame, Packed sums) {
  Matrix sum = zeros(team, sums.order, sums.order);
  for_loads(team, examples, frame.origin, [&](View columns) {
    const View neurons = columns.row_range(0, examples.n_neurons());
    solve_triangular(team, Side::Left, frame.whitener, Op::T, neurons);
    rank_update(team, 1, columns, Op::N, 1, sum);
  });
  add_to_packed(team, sum, sums);
}

void add_to_triangle(Team& team, const Examples& examples, const Frame& frame, Packed sums) {
  const Index length = examples.length();
  Matrix r = unpacked(team, sums);
  for_loads(team, examples, frame.origin, [&](ConstView columns) {
    Matrix rows(columns.cols, length + 1);
    for (Index i = 0; i < rows.rows; ++i) rows(i, 0) = frame.intercept ? columns(length, i) : 0;
    team.for_blocks(length, 256, [&](Index j, Index count) {
      transpose(columns.row_range(j, count), rows.columns(j + 1, count));
    });
    absorb_rows(team, r, rows);
  });
  for_columns(team, r, sums, copy);
}

}  // namespace

void load_rows(Team& team, const Examples& examples, Indices rows, ConstView origin, View out) {
  const Index length = examples.length();
  team.for_blocks(out.cols, kBlockRows, [&](Index first, Index count) {
    examples.clean(rows.subspan(first, count), out.block(0, first, length, count));
    for (Index i = first; i < first + count; ++i) {
      const double root = std::sqrt(examples.weight(rows[i]));
      double* column = out.column(i);
      for (Index j = 0; j < length; ++j) column[j] = root * (column[j] - origin.data[j]);
      column[length] = root;
    }
  });
}

void add_rows(Team& team, const Examples& examples, const Frame& frame, Packed sums) {
  const bool whitens = frame.form == Form::kWhitened;
  if (sums.order != examples.length() + 1 || frame.origin.rows != examples.length() ||
      (whitens && frame.whitener.rows != examples.n_neurons())) {
    throw std::invalid_argument("the sums and the rows differ in their neurons or outputs");
  }
  if (examples.rows().empty()) return;
  if (whitens) return add_whitened(team, examples, frame, sums);
  if (frame.form == Form::kTriangle) return add_to_triangle(team, examples, frame, sums);
  add_to_packed(team, shifted_gram(team, examples, frame.origin), sums);
}

void merge_triangles(Team& team, Packed sums, std::span<const ConstPacked> others) {
  Matrix r = unpacked(team, sums);
  for (const ConstPacked& other : others) {
    if (other.order != sums.order) throw std::invalid_argument("two triangles differ in order");
    // A slab of rows is zero to the left of its first, and so changes only the trailing block.
    for (Index first = 0; first < r.rows; first += 2 * kSlab) {
      const Index rest = r.rows - first;
      Matrix slab(std::min(2 * kSlab, rest), rest);
      unpack(team, other, first, slab);
      absorb_rows(team, r.block(first, first, rest, rest), slab);
    }
  }
  for_columns(team, r, sums, copy);
}

void unpack(Team& team, ConstPacked packed, Index first, View out) {
  team.for_blocks(out.cols, 64, [&](Index start, Index count) {
    for (Index j = start; j < start + count; ++j) {
      const Index above = std::min(j + 1, out.rows);
      copy(packed.column(first + j).row_range(first, above), out.block(0, j, above, 1));
      fill(out.block(above, j, out.rows - above, 1), 0);
    }
  });
}

}  // namespace fastelm::solver::streamed
