#include "fastelm/models/guided/compact.hpp"

namespace fastelm::guided {

void compact(const Data&, std::span<const Trial>, Model&) {}

}  // namespace fastelm::guided
