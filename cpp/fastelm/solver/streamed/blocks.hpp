// The passes that the streamed routes make over the rows. Each is a sum over blocks of rows, which
// may lie on other machines, so all that a pass needs and gives is plain data.
#pragma once

#include "fastelm/evidence/summary.hpp"
#include "fastelm/linalg/dense.hpp"
#include "fastelm/solver/request.hpp"

namespace fastelm::solver {

// The group of the rows that belong to no fold, and the mark of a row that always trains.
inline constexpr Index kAlwaysTrains = -1;

// A pass that gives summaries, which merge by `absorb`.
struct SummaryPass {
  enum class Kind {
    // Of `size` evenly spaced rows: the scatter of the first `width` neurons, for one row of mean
    // weight, and the mean of all. It does not merge: the first block with any weight answers.
    kPilot,
    kSketch,    // one sketch of `size` rows, for all the groups together
    kScatter,   // for each group, as `scatter_from` gives it, but with any whitener applied
    kTriangle,  // for each group
  };

  Kind kind = Kind::kScatter;
  std::vector<Index> groups;  // folds, or kAlwaysTrains
  bool centred = false;
  Matrix origin = {}, whitener = {};
  Index size = 0, width = 0;
};

// Linear models of several widths, each with an equal run of columns.
struct NestedModels {
  std::vector<Index> widths;
  Matrix weights;     // with zeros past each width
  Matrix intercepts;  // a single row
};

// One fold's models at one penalty.
struct FoldModels {
  Index fold = 0, penalty = 0;
  NestedModels fitted;
  NestedModels errors;  // what rounding may have done to them (models.hpp), at some of the widths
};

// Models for one pass over the rows that they score, ordered by fold.
struct OutputPass {
  std::vector<FoldModels> models;
  Index piece_rows = 0;  // the most rows of a HeldOut
  Scored scored = Scored::kHeldOut;
};

class Blocks {
 public:
  virtual ~Blocks() = default;

  virtual std::vector<Summary> summarise(Team& team, const SummaryPass& pass,
                                         const Advance& advance) = 0;
  // Hands the fitted models' outputs to whoever wants them. Returns, model after model, the largest
  // absolute output of each fitted width and then of each width of errors. NaN counts as largest.
  virtual std::vector<double> hold_out(Team& team, const OutputPass& pass,
                                       const Advance& advance) = 0;
};

// Rows that this process can read. On a cluster each partition is one of these.
class LocalBlocks final : public Blocks {
 public:
  // `rows` and `fold_ids` are as for cross_validate. `first_place` counts the rows of all earlier
  // partitions, so that no two rows get the same signs in a sketch.
  LocalBlocks(const RowSource& source, Indices rows, Indices fold_ids, Receiver receive,
              Index first_place = 0)
      : source_(source),
        rows_(rows),
        fold_ids_(fold_ids),
        receive_(std::move(receive)),
        first_place_(first_place) {}

  std::vector<Summary> summarise(Team& team, const SummaryPass& pass,
                                 const Advance& advance) override;
  std::vector<double> hold_out(Team& team, const OutputPass& pass, const Advance& advance) override;

 private:
  struct Block {
    Index first, end;  // places
  };
  std::vector<Block> blocks() const;
  std::vector<Index> places_with_weight(Block block, Indices groups) const;
  std::vector<Index> places_scored(Block block, Index fold, Scored scored) const;
  std::vector<Index> rows_at(Indices places) const;
  Summary pilot(Team& team, const SummaryPass& pass) const;

  const RowSource& source_;
  Indices rows_, fold_ids_;
  Receiver receive_;
  Index first_place_;
};

}  // namespace fastelm::solver
