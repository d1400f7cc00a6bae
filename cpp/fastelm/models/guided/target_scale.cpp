#include "fastelm/models/guided/target_scale.hpp"

namespace fastelm::guided {

void choose_response(const Data&, std::span<Split>, Random) {}

}  // namespace fastelm::guided
