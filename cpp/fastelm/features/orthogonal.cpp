#include "fastelm/features/orthogonal.hpp"

#include <cmath>

#include "fastelm/linalg/qr.hpp"

namespace fastelm {
namespace {

constexpr Index kPanel = 64;  // columns that are done together, by matrix products

// BLAS rounds by the shape of its matrices. So the last panel is padded with zeros to the width
// that it would have in a full run.
void orthonormalise(Team& team, View run) {
  const Index d = run.rows;
  for (Index first = 0; first < run.cols; first += kPanel) {
    const View own = run.columns(first, std::min(kPanel, run.cols - first));
    Matrix panel = Matrix::zeros(d, std::min(kPanel, d - first));
    copy(own, panel.columns(0, own.cols));
    // The second pass removes the first's rounding.
    for (int pass = 0; pass < 2 && first > 0; ++pass)
      project_out(team, run.columns(0, first), panel);
    Qr qr(team, std::move(panel));
    std::vector<double> signs;  // those that give R a positive diagonal, as Gram-Schmidt does
    for (Index j = 0; j < own.cols; ++j) signs.push_back(std::copysign(1, qr.r(j, j)));
    const Matrix q = std::move(qr).thin_q(team);
    copy(q.columns(0, own.cols), own);
    for (Index j = 0; j < own.cols; ++j) scale(own.columns(j, 1), signs[j]);
  }
}

}  // namespace

void orthonormalise_runs(Team& team, View w) {
  if (w.empty()) return;
  const Index d = w.rows;
  team.parallel_for(ceil_div(w.cols, d), [&](Index run) {
    orthonormalise(team, w.columns(run * d, std::min(d, w.cols - run * d)));
  });
}

}  // namespace fastelm
