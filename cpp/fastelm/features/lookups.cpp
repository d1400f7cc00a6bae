#include "fastelm/features/lookups.hpp"

#include <cmath>

namespace fastelm {
namespace {

// Far more than any fit makes. It keeps a damaged file from asking for all the memory.
constexpr Index kMostOutputs = 1 << 16;

// The place of the last entry that is not above x, or else of the first. It has no branch to miss.
template <class T>
Index last_up_to(const std::vector<T>& sorted, T x) {
  Index k = 0;
  for (Index span = std::ssize(sorted); span > 1; span -= span / 2) {
    k += sorted[k + span / 2] <= x ? span / 2 : 0;
  }
  return k;
}

template <class T>
bool ascend(const std::vector<T>& values) {
  return !values.empty() &&
         std::ranges::adjacent_find(values, std::greater_equal()) == values.end();
}

bool are_below(const std::vector<Index>& indices, Index limit) {
  return std::ranges::all_of(indices, [=](Index k) { return k >= 0 && k < limit; });
}

}  // namespace

Index Codebook::code(double cell) const {
  const Index k = last_up_to(values, cell + tolerance);
  return std::abs(cell - values[k]) <= tolerance ? k : size();
}

void Lookups::check(Index n_columns) const {
  bool valid = n_outputs >= 0 && n_outputs <= kMostOutputs;
  for (const Codebook& book : codebooks) {
    valid &=
        book.column >= 0 && book.column < n_columns && ascend(book.values) && book.tolerance >= 0;
  }
  for (const Lookup& table : tables) {
    valid = valid && !table.codebooks.empty() &&
            are_below(table.codebooks, std::ssize(codebooks)) &&
            are_below(table.outputs, n_outputs) && ascend(table.keys) &&
            table.levels.size() == table.outputs.size() * table.keys.size();
    double n_possible = 1;
    for (Index b : table.codebooks) n_possible *= valid ? double(codebooks[b].size() + 1) : 1;
    valid &= n_possible < 0x1p62;
  }
  if (!valid) {
    throw std::invalid_argument("the lookups' codebooks, keys and levels do not fit together");
  }
}

void Lookups::fill(ConstView x, View out) const {
  fastelm::fill(out, 0);
  BasicMatrix<Index> codes(x.cols, std::ssize(codebooks));
  for (Index b = 0; b < codes.cols; ++b) {
    for (Index i = 0; i < x.cols; ++i) codes(i, b) = codebooks[b].code(x(codebooks[b].column, i));
  }
  for (const Lookup& table : tables) {
    const Index width = std::ssize(table.outputs);
    for (Index i = 0; i < x.cols; ++i) {
      Index key = 0;
      for (Index b : table.codebooks) key = key * (codebooks[b].size() + 1) + codes(i, b);
      const Index k = last_up_to(table.keys, key);
      if (table.keys[k] != key) continue;
      for (Index m = 0; m < width; ++m) out(table.outputs[m], i) += table.levels[k * width + m];
    }
  }
}

void Lookups::append(const Lookups& more) {
  for (Lookup table : more.tables) {
    for (Index& b : table.codebooks) b += std::ssize(codebooks);
    for (Index& output : table.outputs) output += n_outputs;
    tables.push_back(std::move(table));
  }
  codebooks.insert(codebooks.end(), more.codebooks.begin(), more.codebooks.end());
  n_outputs += more.n_outputs;
}

}  // namespace fastelm
