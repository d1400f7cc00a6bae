// How each kind of member is drawn and fitted.
// common.hpp says how to read these settings.
#pragma once

#include <cmath>

#include "fastelm/models/guided/tuning/common.hpp"

namespace fastelm::guided::tuning {

// The effort of one split's members, to which their cost is in proportion. Beyond an effort of 1
// the splits grow in number with its root, and this is the rest.
inline double effort_per_split(double effort) { return std::min(effort, std::sqrt(effort)); }

namespace ridges {

// Penalties are kPenaltyRatio^step times the one at which the penalty's trace equals that of H'H.
// Each step tried costs a Cholesky factor. At the lowest the penalty is near the rounding of
// H'H, and at the highest the readout is nearly zero.
inline constexpr double kPenaltyRatio = 4;
inline constexpr int kLowestStep = -10, kHighestStep = 5;
// Where each member's first search starts. It matters to the time more than to the result.
inline constexpr int kFirstStep = -2, kFirstRadialStep = -1;
// A smaller penalty must lower the held-out error by this share to be worth another step.
inline constexpr double kLeastGain = 1e-3;
// Stands in for the trace of H'H if no neuron varies, so that the penalty is positive.
inline constexpr double kLeastTrace = 1e-6;
// The usual limit on the guiding rows of a ridge, whose time grows with them, and a number that is
// added to it, so that a low effort still has enough.
inline constexpr double kUsualGuides = 100000;
inline constexpr Index kLeastGuides = 1000;

}  // namespace ridges

namespace linear {

// Conjugate gradients stop after kPatience steps that lower the least held-out error by less than
// the share kLeastGain, or after kMostSteps.
inline constexpr Index kMostSteps = 100, kPatience = 3;
inline constexpr double kLeastGain = 1e-3;
// Keeps the step finite once the gradient has vanished.
inline constexpr double kLeastCurvature = 1e-12;
inline constexpr Index kRowsPerTask = 128;

}  // namespace linear

namespace hinges {

// Each round sharpens the metric, and costs one ridge. Below an effort of 1 they fall with its
// fourth root.
inline constexpr double kUsualRounds = 6;
inline constexpr Index kLeastRounds = 3;
// A layer has a neuron for every kGuidesPerNeuron rows, within these limits, times the root of the
// effort, since its cost grows with its square. kSpareNeurons are added, for the lowest efforts.
inline constexpr double kGuidesPerNeuron = 2, kLeastWidth = 96, kUsualWidth = 320;
inline constexpr double kSpareNeurons = 8;
// The last layer is wider by the root of the rows over kGuidesBeforeGrowth, up to kMostGrowth.
inline constexpr double kGuidesBeforeGrowth = 1500, kMostGrowth = 4;
// The later half of the rounds are averaged. But each prediction must read all their input weights,
// so fewer are kept if those would number more than this times the effort.
inline constexpr double kMostWeights = 300000;
// The early rounds promise their share in a blend with the boxes, plus the gain of the last of
// them. From kLeastPromise on the later rounds are run, and from kPromiseToWiden the last one is
// wider.
inline constexpr double kLeastPromise = 0.1, kPromiseToWiden = 0.3;
// A round that is not kept only has to find the directions, for which this many rows will do.
inline constexpr double kUsualEarlyGuides = 10000;

// One direction in kDenseOneIn follows the metric, and as many follow its diagonal. The others see
// up to kMostSparseInputs inputs, which suits tables whose columns mean different things.
inline constexpr Index kDenseOneIn = 5, kMostSparseInputs = 3;
// How often an input that a neuron already sees is drawn again. There may be no other.
inline constexpr int kMostRedraws = 8;
// Added to the metric's diagonal, so that every input keeps a chance, and it has a Cholesky factor.
inline constexpr double kLeastMetric = 1e-12;
// The standard deviations of a neuron's input. The larger it is, the sharper the bend.
inline constexpr float kSharpness[] = {3, 6, 12, 32};
// A direction's variance counts as at least this share of its squared length, so that a neuron on a
// rare category is not magnified without limit.
inline constexpr float kLeastVariance = 0.09f;
// How far a neuron bends from its row, in standard deviations of its input: kMostBlur for up to
// kRowsAtMostBlur rows, and less with more. Blur hides the rows, but puts bends where data is thin.
inline constexpr float kLeastBlur = 0.1f, kMostBlur = 1, kRowsAtMostBlur = 20;

// The half of a layer that is chosen for its merit is the best of this many times as many.
inline constexpr Index kCandidatesPerChoice = 6;
// A candidate's merit lies beyond the strongest neurons of the last round. There are at most this
// many, and one for every kRowsPerKnown rows, or else they would leave nothing of any candidate.
inline constexpr Index kMostKnown = 64, kRowsPerKnown = 8;
// What is new in a candidate counts as at least this share of its squares. Otherwise rounding would
// give great merit to one that is all but known. kLeastSquares is added for a constant neuron.
inline constexpr float kLeastNovelty = 1e-3f, kLeastSquares = 1e-6f;
// The metric leaves out directions in which the inputs have less variance than this.
inline constexpr double kNegligibleVariance = 0.002;
// Added to each neuron's slope. It keeps subnormal numbers, which are slow, out of the gradients.
inline constexpr float kLeastSlope = 1e-9f;

// The rows behind each estimate, whose time grows with them, and whose noise falls with their root.
inline constexpr Index kRowsForChoosing = 1536, kRowsForGradients = 1024, kRowsForCovariance = 4096;
inline constexpr Index kRowsForSpread = 128;
// Each task has its own random numbers, so this number is part of what a seed means.
inline constexpr Index kNeuronsPerTask = 96;

}  // namespace hinges

namespace samples {

// This share of a sample follows the residuals, and the rest the curvatures. Both are scaled by
// their sums over so many rows, which count as at least kLeastSum.
inline constexpr double kShareByResidual = 0.5;
inline constexpr Index kRowsForScale = 2048;
inline constexpr double kLeastSum = 1e-12;

}  // namespace samples

namespace nests {

// The walls in a nest. Deeper boxes express longer rules, but hold ever fewer rows.
inline constexpr Index kDepth = 12;
// The inputs drawn for a wall, with one more for every kInputsPerDraw that there are. Each costs a
// pass over the rows inside, and the best of more also fits more noise.
inline constexpr Index kLeastDraws = 10, kMostDraws = 32, kInputsPerDraw = 6;
// An input's range is cut into this many equal bins, to find roughly where a wall would gain most.
inline constexpr Index kBins = 128;
// Each of the first few walls is blind half of the time. Inputs that matter only together show no
// gain alone, and a search in their noise would cut off only the ends of a range.
inline constexpr Index kMostBlindWalls = 3;
// The random ramps that are then tried near that place.
inline constexpr Index kRamps = 10;
// How far a ramp takes to rise, in standard deviations: from a step to a linear term. One with less
// room before its input's end is narrower, down to kNarrowest.
inline constexpr float kWidths[] = {3, 1, 0.25f, 0.05f, 0.005f}, kNarrowest = 1e-4f;
// How often a nest goes on in the side of a wall that has the larger step to take. Otherwise it
// follows a random row of its sample, and so goes where the residuals are large.
inline constexpr double kChanceOfWorseSide = 0.6;
// With fewer rows inside, the nest ends.
inline constexpr Index kLeastRowsInside = 6;
// Keeps the gain finite for a box in which the loss is flat.
inline constexpr float kLeastCurvature = 1e-12f;

}  // namespace nests

namespace boxes {

// The nests of a round are solved together, at a cost that grows with their square.
inline constexpr Index kNests = 2;
// In rows of weight 1: a box with fewer than this inside takes less than half of its step.
inline constexpr double kRidge = 3;
// The share of the diagonal that is added for the rounding of the equations' float32 sums.
inline constexpr double kRounding = 1e-5;
// The share of its Newton step that a round takes is kFirstShare + kShareGrowth * round, up to
// kMostShare. Noisy problems stop within the first rounds, whose small steps average the noise out.
// Those that go on for long have little noise, and gain from larger ones.
inline constexpr double kFirstShare = 0.06, kShareGrowth = 0.0006, kMostShare = 0.5;

// The usual limit on the rounds, which is lower with few rows: kSpareRounds and one for each row.
inline constexpr double kMostRounds = 800, kSpareRounds = 100;
// The held-out loss is checked every few rounds. It must fall by a share and by an amount, which
// ends a fit that is already exact. After the best round b, b / kPatienceDivisor + kLeastPatience
// more are tried, since a long fit gains slowly, and an interaction may take long to be found.
inline constexpr Index kRoundsPerCheck = 4, kPatienceDivisor = 4, kLeastPatience = 100;
inline constexpr double kLeastGainShare = 1e-4, kLeastGain = 1e-9;

// Each nest sees its own sample, so that the nests do not all find the same noise: a share of the
// rows up to kUsualSample, and a smaller share of very many. It is taken from a run of at most
// kRunPerSample times as many.
inline constexpr double kMostSampleShare = 0.6, kUsualSample = 8192, kLeastSampleShare = 1.0 / 16;
inline constexpr double kRunPerSample = 4;
// Among many classes, most rows soon tell little of any one. Its Newton step can then be taken from
// a sample, which is sure to hold a row whose residual and curvature add up to kTelling times the
// loss's scale. A sampled row costs kSampledRowCost times as much, and the first kRowsForCost rows
// show whether that pays.
inline constexpr float kTelling = 0.2f;
inline constexpr double kSampledRowCost = 4;
inline constexpr Index kRowsForCost = 128;
// An input's gains fade by this factor each round. They decide kChanceByGain of its chance to be
// drawn, and the rest is even, so that none is forgotten. At first all have the same small gain.
inline constexpr double kGainMemory = 0.9, kChanceByGain = 0.6;
inline constexpr double kFirstInputGain = 1e-9, kLeastInputGain = 1e-12;
// The rows whose residuals choose the output that a nest serves, and the least that they count for.
inline constexpr Index kRowsForNeed = 1024;
inline constexpr float kLeastNeed = 1e-9f;

// A task's neurons stay in the second-level cache. Each task has its own sums, which limits them.
inline constexpr Index kRowsPerTask = 1024, kMostTasks = 64, kOutputsPerTask = 4;

}  // namespace boxes

namespace centres {

// The rows in a centre. More hide each row better, but draw the centres away from the data.
inline constexpr std::size_t kMixed = 4;
// With fewer distinct records than this, the same few would make every centre, so there are none.
inline constexpr Index kLeastRecordsToMix = 10;
static_assert(kLeastRecordsToMix > kMixed);
// A row's share is this plus a uniform number, over the sum of all four. So none exceeds a half.
inline constexpr float kLeastShare = 0.5f;
// The standard deviation of the blur, over that of the mixed rows' values.
inline constexpr float kBlur = 0.5f;
// Rows are near copies if, but for one column, their squared distance is below this share of the
// mean squared distance between rows. Mixing those would hide nothing.
inline constexpr double kNearCopies = 1.0 / 32;
// A cell is clearly nearer to one value than to another that is this many times as far.
inline constexpr float kClearlyFarther = 2;
// Neighbours are sought among this many rows, or among as many as there are centres.
inline constexpr Index kLeastCandidates = 1024;
// So many of the nearest are tried before the rest. It matters only to the time.
inline constexpr std::size_t kFewNearest = 16;
// If so many draws all resemble a row, there are too few columns for any point not to.
inline constexpr int kMostDraws = 16;
inline constexpr Index kCentresPerTask = 32;

}  // namespace centres

namespace radials {

// A distance costs time for each dimension. A random projection to this many keeps distances to
// within about 8%.
inline constexpr Index kMostDimensions = 80;
// The kernel falls to 1/e at this many times the median distance among kRowsForWidth rows. A wider
// one is smoother. The floor on that median is for rows that all but coincide.
inline constexpr double kWidthInMedianDistances = 2, kLeastMedianDistance = 1e-3;
inline constexpr Index kRowsForWidth = 64;
// The walls' shares in how far a column is stretched, and in where. The rest follows the hinges'
// metric, and is spread evenly.
inline constexpr double kStretchByWalls = 0.4, kShapeByWalls = 0.7;
// The plain metric's share in the learnt one, so that no direction is lost altogether.
inline constexpr double kIsotropy = 0.02;
// From fewer guiding rows than this, the learnt metric is mostly noise and the plain one is often
// better, so that gets a member too.
inline constexpr Index kFewRows = 1500;
// Added to the diagonal of the penalty, to keep it positive definite where centres coincide.
inline constexpr double kJitter = 2e-3;
// The best penalty hardly changes with the centres, and each one tried costs their cube.
inline constexpr Index kMostCentresToSearch = 800;

// A member starts with the usual centres times the root of the effort, and a few spare for the
// lowest efforts. A small start lets it stop early on a noisy table.
inline constexpr double kUsualFirstCentres = 256;
inline constexpr Index kSpareCentres = 8, kMostFirstCentres = 512;
// It grows to at most this many times that, since its memory grows with the square.
inline constexpr double kMostGrowth = 16;
// A member shows what share it deserves once it has this many centres for each output.
inline constexpr Index kCentresToJudge = 48;
// The share of the loss that the first doubling on one split must promise. Later ones must promise
// more, in proportion to their cost, since centres are dear both to fit and to predict with.
inline constexpr double kLeastGainOfDoubling = 0.0015;

}  // namespace radials

}  // namespace fastelm::guided::tuning
