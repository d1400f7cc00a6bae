#include "fastelm/models/guided/background.hpp"

namespace fastelm::guided {

Matrix background_rows(Team&, const Table& table, std::span<const Row>, Random) {
  return Matrix(table.x.n_columns, 0);
}

}  // namespace fastelm::guided
