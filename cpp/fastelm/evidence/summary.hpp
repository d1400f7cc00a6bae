// All that least squares needs of any number of rows: their weight, mean and centred moments.
#pragma once

#include "fastelm/evidence/gram.hpp"
#include "fastelm/evidence/sample.hpp"

namespace fastelm {

// With the weighted, centred rows [Hc Tc], the moments are:
enum class Form {
  kNone,      // empty, because the sample holds every row;
  kScatter,   // [Hc'Hc  Hc'Tc], upper triangle: NL^2 flops, but it squares the condition number;
  kTriangle,  // [R  Q'Tc] from Hc = QR: twice the flops, at half the speed, and always accurate;
  kSketch,    // (S Hc)' for a short random S, which keeps the length of every Hc v roughly.
};

// Rows that are not to be centred get a mean of zero, and then merge by the same formulas.
struct Summary {
  Form form = Form::kNone;
  double weight = 0;
  Matrix mean;     // (L + M) x 1
  Matrix moments;  // L x (L + M), unless it is a sketch or a function says otherwise
};

// Of columns [h; t] held in memory, the first `n_neurons` entries of each being h.
Summary summarise(Team& team, ConstView columns, std::span<const double> weights, Index n_neurons,
                  Form form);

// Of some of the examples, in one pass and in memory that does not grow with them. `near_mean` is
// any point among the rows: measuring from it keeps the centring from cancelling.
Summary stream_scatter(Team& team, const Examples& examples, Indices rows, ConstView near_mean,
                       Precision precision = Precision::kFloat64);

// The scatter of the rows [h - h0, t - t0], where `origin` is [h0; t0]. Its moments go on for M
// more rows, which hold Tc'Tc, and below their diagonal they are not written.
Summary scatter_from(Team& team, const RowSource& source, Indices rows, ConstView origin);

// The summary behind a Gram matrix of rows [z 1], whose storage it takes.
Summary summary_of_gram(Team& team, Matrix gram, bool centred);

Summary empty_triangle(Index n_neurons, Index n_outputs);
// Adds rows to a summary in the triangular form.
void absorb(Team& team, Summary& triangle, const RowSource& source, Indices rows, bool centred);
inline void absorb(Team& team, Summary& triangle, const Examples& examples) {
  absorb(team, triangle, examples, examples.rows(), true);
}

// Adds rows to a triangle, or to a scatter of any height. `block` has a column [h; t] for each
// row, and one more that receives the correction for the difference of the means. It is destroyed.
void absorb_block(Team& team, Summary& summary, View block, std::span<const double> weights,
                  bool centred);

// Adds the rows behind `other` to a summary of the same form and size. A scatter whose weight and
// moments are negated stands for rows that are taken away.
void absorb(Team& team, Summary& summary, const Summary& other);

Summary copy_summary(Team& team, const Summary& summary);

// A Gram matrix is rounded by about eps * trace. With every eigenvalue above this share of the
// trace, the weakest direction of B keeps six digits, and the outputs many more.
inline constexpr double kResolved = 1e-10;

// Whether every eigenvalue of S + penalty * I lies above `share` times the trace of the symmetric
// S. Unless the penalty alone is enough, this takes a Cholesky factorisation.
bool resolves(Team& team, ConstView s, double penalty, double share = kResolved);

// The scatter form of a triangular summary.
Summary squared(Team& team, const Summary& triangle);

// Turns the scatter form into the triangular one, which inherits its rounding errors.
void factor_scatter(Team& team, Summary& summary);

}  // namespace fastelm
