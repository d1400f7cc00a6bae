#include "fastelm/models/guided/targets/bounds.hpp"

#include "fastelm/models/guided/tuning/targets.hpp"

namespace fastelm::guided {
namespace {

using namespace tuning::bounds;

struct Cell {
  double value, weight;
};

// Whether the first value of the sorted cells has many rows, and far more than the next few have.
// The other end is not among those, since it may be a pile too.
bool starts_with_pile(std::span<const Cell> cells, double total_weight) {
  double pile = 0, behind = 0, last = cells.front().value;
  Index n_in_pile = 0, n_values_behind = 0;
  for (const Cell& cell : cells) {
    if (cell.value == cells.back().value) break;
    if (cell.value != last && n_values_behind == kValuesBehindPile) break;
    n_values_behind += cell.value != std::exchange(last, cell.value);
    (n_values_behind == 0 ? pile : behind) += cell.weight;
    n_in_pile += n_values_behind == 0;
  }
  return n_in_pile >= kLeastRowsInPile && pile >= kLeastShareInPile * total_weight &&
         pile * double(n_values_behind) >= kLeastPileHeight * behind;
}

}  // namespace

std::vector<Response> bounds_of(const Table& table, std::span<const Row> rows) {
  const Index n_outputs = table.targets.values ? table.targets.n_outputs : 0;
  std::vector<Response> responses(n_outputs);
  for (Index k = 0; k < n_outputs; ++k) {
    std::vector<Cell> cells;
    double total_weight = 0;
    for (const Row& row : rows) {
      cells.push_back({table.targets.values[row.source * n_outputs + k], row.weight});
      total_weight += row.weight;
    }
    std::ranges::sort(cells, {}, &Cell::value);
    if (cells.front().value >= 0) responses[k].floor = 0;
    if (starts_with_pile(cells, total_weight)) responses[k].floor = cells.front().value;
    std::ranges::reverse(cells);
    if (starts_with_pile(cells, total_weight)) responses[k].cap = cells.front().value;
  }
  return responses;
}

}  // namespace fastelm::guided
