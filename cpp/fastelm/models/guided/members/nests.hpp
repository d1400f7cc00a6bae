// Drawing a nest of box neurons, one wall at a time. features/boxes.hpp defines both.
#pragma once

#include "fastelm/linalg/blas.hpp"
#include "fastelm/models/guided/members/row_sample.hpp"
#include "fastelm/models/guided/tuning/members.hpp"
#include "fastelm/simd/neurons.hpp"

namespace fastelm::guided {

using tuning::nests::kDepth;

struct Wall {
  Index input = 0;
  simd::neurons::Ramp ramp{0, 0};  // a slope of 0 makes an empty box
  float gain = 0;                  // twice the fall in the loss that it promised
};

// One split's inputs, with a row for each of its rows.
struct NestInputs {
  NestInputs(FloatMatrix values, Index n_guides);

  FloatMatrix x;
  std::vector<float> low, high;    // the range of each input on the guiding rows
  BasicMatrix<std::uint8_t> bins;  // of the guiding rows, among equal parts of that range
};

// What guides one nest.
struct Guidance {
  const NestInputs& inputs;
  Index first_row;  // from which the sample's rows are counted
  RowSample sample;
  std::span<const double> chances;  // of each input, as running totals
  float ridge;
};

// For each wall a few inputs are drawn, and a histogram of each over the rows inside the box so far
// shows where a step would gain most. The wall is the best of a few random ramps near the best such
// place: the one whose box, beside the box so far, lowers the quadratic model of the loss the most.
// Some of the outer walls are blind: they take any input, near any row.
void draw_nest(Guidance guidance, Random random, std::span<Wall> walls);

}  // namespace fastelm::guided
