// The streamed routes and the summaries behind them, against one refit for each width and fold.

#include "allocations.hpp"
#include "check.hpp"
#include "fastelm/evidence/complements.hpp"
#include "fastelm/solver/path.hpp"
#include "fastelm/solver/solve.hpp"

namespace fastelm::test::of_streamed {
namespace {

using namespace solver;

constexpr Index kRows = 900, kNeurons = 60, kFolds = 3;
constexpr Index kWidths[] = {7, 40, kNeurons};
constexpr double kAlphas[] = {0, 0.5};

struct Rows {
  Rows() {
    for (Index i = 0; i < kRows; ++i) fold_ids.push_back(i % kFolds);
  }

  Path streamed(Team& team) const {
    return cv_path(team, Hidden::borrowed(h),
                   {t, kWidths, fold_ids, kAlphas, {}, false, Routes::kStreamed});
  }

  // The largest error of any fold, width and penalty, relative to its largest output.
  double error(Team& team, const Path& path) const {
    double worst = 0;
    for (Index fit = 0; fit < 6; ++fit) {
      const ConstView narrow = h.columns(0, kWidths[fit % 3]);
      const Matrix outputs = transposed(path.outputs.columns(fit * kRows, kRows));
      for (Index k = 0; k < kFolds; ++k) {
        std::vector<Index> training, test;
        for (Index i = 0; i < kRows; ++i) (fold_ids[i] == k ? test : training).push_back(i);
        const Matrix beta = solve(team, take_rows(narrow, training), take_rows(t, training),
                                  kAlphas[fit / 3], double(training.size()) * kEpsilon);
        const Matrix expected = product(team, take_rows(narrow, test), Op::N, beta);
        const double own = relative_error(take_rows(outputs, test), expected);
        if (!(own <= worst)) worst = own;
      }
    }
    return worst;
  }

  Matrix h = random_matrix(kRows, kNeurons), t = random_matrix(kRows, 2);
  std::vector<Index> fold_ids;
};

bool solved_by(const Trace& trace, std::string_view route) {
  return std::ranges::any_of(trace, [&](const Step& step) {
    return step.route == route && step.verdict == Verdict::kSolved;
  });
}

TEST(plain_sums_serve_a_well_conditioned_h) {
  const Rows rows;
  const Path path = rows.streamed(team);
  CHECK(solved_by(path.trace, "streamed_gram") && rows.error(team, path) < 1e-12);
}

TEST(whitened_sums_serve_an_ill_conditioned_h_and_one_of_low_rank) {
  for (double noise : {1e-7, 0.0}) {
    Rows rows;
    scale(rows.h, noise);
    add_scaled(1, random_matrix(team, kRows, kNeurons, 5), rows.h);
    const Path path = rows.streamed(team);
    CHECK(solved_by(path.trace, "streamed_whitened") && rows.error(team, path) < 1e-6);
  }
}

TEST(triangles_serve_a_direction_that_lives_in_one_fold) {
  Rows rows;
  copy(rows.h.columns(0, 1), rows.h.columns(30, 1));
  rows.h(0, 30) += 1;
  const Path path = rows.streamed(team);
  CHECK(solved_by(path.trace, "streamed_triangle") && rows.error(team, path) < 1e-9);
}

// Two halves of the rows, as a cluster would hold them.
struct Halves final : Blocks {
  Halves(const RowSource& source, Indices rows, Indices fold_ids, const Receiver& receive)
      : first(source, rows.first(400), fold_ids.first(400), receive),
        second(
            source, rows.subspan(400), fold_ids.subspan(400),
            [=](HeldOut piece) {
              for (Index& place : piece.places) place += 400;
              receive(std::move(piece));
            },
            400) {}

  std::vector<Summary> summarise(Team& team, const SummaryPass& pass,
                                 const Advance& advance) override {
    std::vector<Summary> sums = first.summarise(team, pass, advance);
    if (pass.kind == SummaryPass::Kind::kPilot) return sums;
    for (Index k = 0; const Summary& more : second.summarise(team, pass, advance))
      absorb(team, sums[k++], more);
    return sums;
  }
  std::vector<double> hold_out(Team& team, const OutputPass& pass,
                               const Advance& advance) override {
    std::vector<double> largest = first.hold_out(team, pass, advance);
    std::ranges::transform(largest, second.hold_out(team, pass, advance), largest.begin(),
                           std::ranges::max);
    return largest;
  }

  LocalBlocks first, second;
};

TEST(blocks_that_lie_apart_give_the_same_outputs) {
  const Rows rows;
  const Matrix by_rows = transposed(rows.h);
  const GivenRows source(by_rows, rows.t);
  const std::vector<Index> all = first_indices(kRows);
  Path path{Matrix::zeros(2, 6 * kRows), {}};
  Halves halves(source, all, rows.fold_ids, [&](HeldOut piece) {
    Index column = 0;
    for (Index penalty : piece.penalties) {
      for (Index fit = 3 * penalty; fit < 3 * penalty + 3; ++fit) {
        for (Index place : piece.places) {
          copy(piece.outputs.columns(column++, 1), path.outputs.columns(fit * kRows + place, 1));
        }
      }
    }
  });
  cross_validate(team, halves, {kRows, {300, 300, 300}, kNeurons, 2}, {kWidths, kAlphas});
  CHECK(rows.error(team, path) < 1e-12);
}

TEST(a_complement_is_the_summary_of_the_other_groups) {
  Matrix h = random_matrix(20, 90);
  for (Index i = 0; i < h.cols; ++i) h(0, i) += double(i);  // the groups' means differ
  const Matrix t = random_matrix(90, 1), origin = random_matrix(21, 1);
  const GivenRows source(h, t);
  const std::vector<Index> all = first_indices(90);
  const auto scatter = [&](Index first, Index count) {
    return scatter_from(team, source, Indices(all).subspan(first, count), origin);
  };
  Summary groups[] = {scatter(0, 10), scatter(10, 50), scatter(60, 30)}, expected = scatter(10, 80);
  complement_scatters(team, groups);
  for (Summary* each : {&groups[0], &expected}) clear_lower(each->moments);
  CHECK(groups[0].weight == 80 && relative_error(groups[0].mean, expected.mean) < 1e-14);
  CHECK(relative_error(groups[0].moments, expected.moments) < 1e-13);
}

TEST(the_footprint_covers_what_each_family_of_routes_allocates) {
  const Matrix h = random_matrix(300, 3000), t = random_matrix(3000, 2);
  const std::vector<Index> all = first_indices(3000), widths{100, 300};
  std::vector<Index> fold_ids;
  for (Index row : all) fold_ids.push_back(row % 10);
  Team alone(1);
  for (Routes routes : {Routes::kHeld, Routes::kStreamed}) {
    const Request request{widths, kAlphas, true, false, routes};
    const double peak = peak_allocated_bytes(
        [&] { cross_validate(alone, GivenRows(h, t), all, fold_ids, request, [](HeldOut) {}); });
    const double claimed = footprint({3000, std::vector<Index>(10, 300), 300, 2}, request, 1).bytes;
    CHECK(peak < 1.2 * claimed && claimed < 3 * peak);
  }
}

TEST(the_footprint_covers_the_folds_that_need_a_factor_each) {
  Team alone(1);
  const std::vector<double> alphas{0, 1}, rates{0.1, 0.3};
  for (const auto& [n_rows, width] : {std::pair<Index, Index>{900, 300}, {150, 1200}}) {
    const Matrix h = random_matrix(width, n_rows), t = random_matrix(n_rows, 2);
    const std::vector<Index> all = first_indices(n_rows), widths{100, width};
    std::vector<Index> fold_ids;
    for (Index row : all) fold_ids.push_back(row % 5);
    for (Scored scored : {Scored::kHeldOut, Scored::kTraining}) {
      const Request request{.widths = widths, .alphas = alphas, .dropout = rates, .scored = scored};
      const double peak = peak_allocated_bytes(
          [&] { cross_validate(alone, GivenRows(h, t), all, fold_ids, request, [](HeldOut) {}); });
      const double claimed = footprint(shape_of(fold_ids, width, 2), request, 1).bytes;
      CHECK(peak < 1.2 * claimed && claimed < 3 * peak);
    }
  }
}

}  // namespace
}  // namespace fastelm::test::of_streamed
