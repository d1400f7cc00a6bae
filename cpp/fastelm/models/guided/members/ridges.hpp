// A ridge readout for each split, under one penalty that the held-out rows choose.
//
//   minimise  sum_i w_i |h_i B + c - t_i|^2 + p trace(B' R B)
//
// It needs only two summaries for each split, of the guiding rows and of the held-out ones. The
// first gives B for any p, the second gives its error, and the two merged give the last solve.
// Cost: N L^2 in float32, and L^3 / 3 in float64 for each penalty tried.
#pragma once

#include "fastelm/evidence/float_scatter.hpp"
#include "fastelm/models/guided/member.hpp"
#include "fastelm/models/guided/tuning/members.hpp"
#include "fastelm/solver/penalised.hpp"

namespace fastelm::guided {

// The neurons of one split.
struct Design {
  Index count = 0;
  // Fills H' for the split's rows from `first` on, as many as `h` has columns, on one thread.
  std::function<void(Index first, Floats h)> fill;
  Matrix penalty;  // R: its upper triangle, or its diagonal as one column
};

// The most guiding rows that a ridge takes at this effort.
Index guide_limit(double effort, double usual = tuning::ridges::kUsualGuides);

class Ridges {
 public:
  // Uses at most `most_guides` guiding rows. The penalties are numbered by their step, as
  // tuning/members.hpp says. The search walks downhill from `first_step`, which without `search` is
  // simply taken.
  Ridges(const Data& data, std::vector<Design> designs, Index most_guides, int first_step,
         bool search = true);

  // For `count` neurons, under a penalty that is diagonal or `full`.
  static Footprint footprint(const Shape& shape, double count, bool full = false);

  int step() const { return step_; }
  double held_out_error() const { return error_; }  // the weighted sum of squares
  // B of split `s`, count x n_outputs, from its guiding rows.
  ConstView weights(Index s) const { return ridges_[s].readout.weights; }
  // The outputs of split `s` for its rows from `first` on.
  void outputs(Index s, Index first, Floats out) const;
  FloatMatrix held_out() const;

  // The member that these ridges make. `describe(s, term)` is to set a term's warp and neurons.
  friend Member member_of(std::shared_ptr<const Ridges> ridges,
                          std::function<void(Index, Term&)> describe);

 private:
  struct Ridge {
    Design design;
    std::vector<float> origin;  // near the mean of h, and subtracted before any product
    Summary rows;               // the guiding ones while the penalty is chosen, then all
    Summary held_out;           // until it joins `rows`
    double unit = 0;            // of the penalty
    AffineMap readout;          // from the guiding rows, for h measured from the origin

    void fill_centred(Index first, Floats h) const;
    AffineMap solve(Team& team, int step) const;
    Term term(const AffineMap& solved) const;  // without its warp and neurons
  };

  Ridge summarised(const Split& split, Design design, Index most_guides) const;
  void choose_penalty(int first_step, bool search);

  const Data& data_;
  std::vector<Ridge> ridges_;
  int step_ = 0;
  double error_ = 0;
};

Member member_of(std::shared_ptr<const Ridges> ridges, std::function<void(Index, Term&)> describe);

}  // namespace fastelm::guided
