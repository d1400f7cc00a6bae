// Which rows belong together, and so must be held out together. A row that is scored while its copy
// is trained on flatters the model. Rows belong together if they
//
//   - are in one of the caller's groups,
//   - have equal features,
//   - are near copies (near.hpp), or
//   - are records that differ in one field only, such as the date of an export. That is asked of a
//     field as a whole: its partners must be many, and must nearly always agree in their targets.
//
// But where the columns have few values, new rows will equal old ones too, and a model is right to
// learn from them. Were the fields independent, a row would have N p_1 ... p_F equals by chance,
// where p_f is the share of the other rows with its value in field f. Equals that this goes a fair
// way to explain are separate observations. Nor are rows copies if they make up a tenth of the
// table, or most of a class: that is a cluster, which new rows will join.
//
// A category recurs however few rows it has. And the fields are not independent where some follow
// from a category, as a shop's floor area does. So in a table of nothing else, equal rows are all
// separate observations, unless they agree in their targets as copies would.
//
// The groups depend on neither the order of the rows nor the number of threads.
#pragma once

#include "fastelm/rows/fingerprints.hpp"

namespace fastelm {

// Of each of N rows.
struct Records {
  BasicView<const float> points;  // their fingerprints
  BasicView<const std::uint32_t> keys;
  std::span<const double> counts;  // how many observations it stands for; 0 if it is absent
  Indices targets = {};            // if known, a code that is equal for equal targets
  bool classifies = false;         // whether those are classes
  Indices groups = {};             // if the caller has any, a code from 0
};

struct Related {
  std::vector<Index> leaders;  // the row that stands for each row's group
  // Whether a row's equals are separate observations. It then leads itself.
  std::vector<char> by_chance;
};

// Near copies count only if they make up `least_share` of the rows, and partners at twice that.
Related related_rows(Team& team, const Records& records, double least_share);

}  // namespace fastelm
