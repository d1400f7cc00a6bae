// What a model keeps of its training rows: enough to solve for any penalty, and to take more rows.
#pragma once

#include <optional>

#include "fastelm/evidence/summary.hpp"

namespace fastelm {

struct Evidence {
  Index n_neurons = 0;
  Index n_rows = 0;
  double mask_rate = 0;
  Sample sample;    // after loading, only of the rows that came later
  Summary summary;  // if the sample is complete, this may cover only the first neurons, or none
  // A label for each member of the sample, equal for near copies, which are held out together.
  // Empty if there are none. Merging and storing drop it.
  std::vector<Index> groups = {};
  // The most weight of each member that is held out at once: less than all, where it stands for
  // rows that repeat by chance. Empty if there are none. Merging and storing drop it too.
  std::vector<double> held_weights = {};

  Index n_outputs() const { return sample.columns.rows - n_neurons; }
  bool has_moments(Index width) const { return summary.moments.rows >= width; }
};

// The sample's columns as they were trained on, for the first `width` neurons.
Matrix trained_columns(Team& team, const Evidence& evidence, Index width);

// sum_i w_i h_ij^2 for each of the first `width` neurons.
std::vector<double> neuron_squares(const Evidence& evidence, Index width);

// The weights with which the sample stands for all the rows. They are its own unless a rare class
// has more than its share of the places; then each class is scaled back to its true share.
std::vector<double> scoring_weights(const Evidence& evidence);

// Whether the dual route applies, which needs no moments.
bool suits_dual(const Evidence& evidence, Index width, bool fit_intercept);

// A sample of at most `capacity` rows, and their scatter unless the sample is complete. Given the
// `least_penalty` that will be used, float32 rows are multiplied in float32 if that is safe under
// it.
Evidence gather(Team& team, const Examples& examples, Index capacity,
                std::vector<Index>* origins = nullptr, std::optional<double> least_penalty = {});

// A summary in the triangular form, and no sample.
Evidence gather_triangle(Team& team, const Examples& examples);

// The summary of a complete sample, for the first `width` neurons.
Summary summarise_sample(Team& team, const Evidence& evidence, Index width, Form form);

// A summary of all the neurons: a triangle, or a scatter of evidence that has no triangle.
Summary summary_in(Team& team, const Evidence& evidence, Form form);

// How many rows a fitted model keeps, unless it has as many neurons as rows and keeps them all.
inline constexpr Index kKeptRows = 1024;

Evidence copy_evidence(Team& team, const Evidence& evidence);

// The evidence of two sets of rows together, under one feature map, with a sample of at most
// `capacity` rows. Its summary is triangular if either of theirs is.
Evidence merge(Team& team, const Evidence& a, const Evidence& b, Index capacity);

// The same rows with every weight multiplied by `factor`, from 0 to 1. Members of the sample that
// are left with a weight of at most `negligible` give up their places to later rows. That may empty
// the sample, so add a batch before solving.
Evidence discounted(Team& team, const Evidence& evidence, double factor, double negligible);

// Throws std::invalid_argument unless the evidence has these neurons and outputs.
void require_same_shape(const Evidence& evidence, Index n_neurons, Index n_outputs);

// Throws HiddenOverflow for a sum of squares that is not finite, or a summary that has one.
void require_finite_squares(double sum);
void require_finite_squares(const Evidence& evidence);

}  // namespace fastelm
