// The columns whose values may each have an effect of their own: categories, and numbers that
// recur, such as a standard fee or a code that was stored as an integer.
#pragma once

#include "fastelm/models/guided/member.hpp"

namespace fastelm::guided {

struct Field {
  Codebook book;  // the values that more than one record has
  enum Kind { kFewCategories, kManyCategories, kNumber } kind;  // few have an indicator each
};

// Looks at no target. Of the numbers, it tries those among the `columns`.
std::vector<Field> find_fields(Team& team, const Table& table, const Split& split,
                               const Columns& columns);

}  // namespace fastelm::guided
