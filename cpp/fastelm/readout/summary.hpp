// All that least squares needs of any number of rows: their weight, mean and centred moments.
#pragma once

#include "fastelm/readout/sample.hpp"

namespace fastelm::readout {

// With the weighted, centred rows [Hc Tc], the moments are an L x (L + M) matrix:
enum class Form {
  kNone,      // empty, because the sample holds every row;
  kScatter,   // [Hc'Hc  Hc'Tc], upper triangle: NL^2 flops, but it squares the condition number;
  kTriangle,  // [R  Q'Tc] from Hc = QR: twice the flops, at half the speed, and always accurate.
};

struct Summary {
  Form form = Form::kNone;
  double weight = 0;
  Matrix mean;  // (L + M) x 1
  Matrix moments;
};

// Of columns [h; t] held in memory, the first `n_neurons` entries of each being h.
Summary summarise(Team& team, ConstView columns, std::span<const double> weights, Index n_neurons,
                  Form form);

// Of all the examples, in one pass and in memory that does not grow with them. `near_mean` is any
// point among the rows: measuring from it keeps the centring from cancelling.
Summary stream_scatter(Team& team, const Examples& examples, ConstView near_mean);

Summary empty_triangle(Index n_neurons, Index n_outputs);
// Adds the examples to a summary in the triangular form.
void absorb(Team& team, Summary& triangle, const Examples& examples);

// Adds the rows behind `other` to a summary of the same form and size.
void absorb(Team& team, Summary& summary, const Summary& other);

Summary copy_summary(Team& team, const Summary& summary);

// Turns the scatter form into the triangular one, which inherits its rounding errors.
void factor_scatter(Team& team, Summary& summary);

}  // namespace fastelm::readout
