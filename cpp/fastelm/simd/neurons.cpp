#include "fastelm/simd/neurons.hpp"

#include "fastelm/simd/functions.hpp"

namespace fastelm::simd::neurons {
namespace {

using Count = std::int64_t;
using Floats = Vector<float>;

// Calls step(first, lanes) over [0, length). Only the last call has fewer lanes than a vector.
template <class T, class Step>
void in_vectors(Count length, const Step& step) {
  constexpr int kLanes = Vector<T>::kLanes;
  Count i = 0;
  for (; i + kLanes <= length; i += kLanes) step(i, kLanes);
  if (i < length) step(i, static_cast<int>(length - i));
}

float sum_of_lanes(Floats v) {
  typedef float Four __attribute__((vector_size(16)));
  Four parts[Floats::kLanes / 4];
  __builtin_memcpy(parts, &v.lanes, sizeof parts);
  for (int k = 1; k < Floats::kLanes / 4; ++k) parts[0] += parts[k];
  return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

// e^x for x <= 0. It stops at e^-60, since subnormal numbers would slow all that follows.
template <class T>
Vector<T> exp_of_negative(Vector<T> x) {
  return Exponential<T>(at_least(x, -60)).value();
}

// Distances are summed from differences, which unlike |x|^2 + |c|^2 - 2 x.c cannot cancel.
template <int kPoints, bool kManhattan, class T>
[[gnu::flatten]] void radial_points(const Radial<T> job, Count first) {
  using V = Vector<T>;
  const T* points = job.points + first * job.point_stride;
  in_vectors<T>(job.n_centres, [&](Count c, int lanes) {
    V sums[kPoints];
    for (V& sum : sums) sum = 0;
    for (Count j = 0; j < job.n_dimensions; ++j) {
      const V centres = V::load(job.centres + j * job.centre_stride + c, lanes);
#pragma GCC unroll 8
      for (int p = 0; p < kPoints; ++p) {
        const V gap = centres - V(points[p * job.point_stride + j]);
        sums[p] = kManhattan ? sums[p] + abs(gap) : mul_add(gap, gap, sums[p]);
      }
    }
#pragma GCC unroll 8
    for (int p = 0; p < kPoints; ++p) {
      const V distance = job.norm == Norm::kEuclidean ? sqrt(sums[p]) : sums[p];
      exp_of_negative(-distance).store(job.out + (first + p) * job.out_stride + c, lanes);
    }
  });
}

template <bool kManhattan, class T>
void radial_in_norm(const Radial<T>& job) {
  Count i = 0;
  for (; i + 8 <= job.n_points; i += 8) radial_points<8, kManhattan>(job, i);
  for (; i < job.n_points; ++i) radial_points<1, kManhattan>(job, i);
}

template <class T>
void radial(const Radial<T>& job) {
  job.norm == Norm::kManhattan ? radial_in_norm<true>(job) : radial_in_norm<false>(job);
}

// In one loop, the chain of dependent steps would be too long for the processor to overlap several.
[[gnu::flatten]] void rough_softplus(const Block& block) {
  constexpr Count kRun = 256;
  const Block z = block;
  alignas(64) float decays[kRun];
  for (Count j = 0; j < z.cols; ++j) {
    for (Count first = 0; first < z.rows; first += kRun) {
      float* x = z.data + j * z.stride + first;
      const Count length = z.rows - first < kRun ? z.rows - first : kRun;
      in_vectors<float>(length, [&](Count i, int lanes) {
        Exponential<float>(-at_most(abs(Floats::load(x + i, lanes)), 20)).value().store(decays + i);
      });
      in_vectors<float>(length, [&](Count i, int lanes) {
        const Floats bend = log_of_one_plus(Floats::load(decays + i));
        (at_least(Floats::load(x + i, lanes), 0) + bend).store(x + i, lanes);
      });
    }
  }
}

[[gnu::flatten]] void apply_walls(const Walls& shared) {
  using V = Vector<double>;
  const Walls job = shared;  // A copy, which the stores below cannot alias.
  for (Count p = 0; p < job.n_walls; ++p) {
    const double* x = job.x + job.inputs[p] * job.stride;
    double* h = job.h + p * job.stride;
    const V threshold = job.thresholds[p], slope = job.slopes[p];
    in_vectors<double>(job.rows, [&](Count i, int lanes) {
      const V ramp = clip((V::load(x + i, lanes) - threshold) * slope, 0, 1);
      (V::load(h + i, lanes) * ramp).store(h + i, lanes);
    });
  }
}

[[gnu::flatten]] void add_row(const RowProduct& job) {
  using V = Vector<double>;
  in_vectors<double>(job.n_outputs, [&](Count m, int lanes) {
    V sum = 0;
    for (Count k = 0; k < job.count; ++k) {
      const V weights = V::load(job.weights + k * job.weight_stride + m, lanes);
      sum = mul_add(weights, V(job.h[k * job.h_stride]), sum);
    }
    (V::load(job.out + m, lanes) + sum).store(job.out + m, lanes);
  });
}

Floats ramp_at(Ramp ramp, Floats x) { return clip((x - ramp.threshold) * ramp.slope, 0, 1); }

[[gnu::flatten]] void apply_ramp(Ramp ramp, const float* x, const float* in, float* out,
                                 Count rows) {
  in_vectors<float>(rows, [&](Count i, int lanes) {
    (Floats::load(in + i, lanes) * ramp_at(ramp, Floats::load(x + i, lanes))).store(out + i, lanes);
  });
}

[[gnu::flatten]] RampSums ramp_sums(Ramp ramp, const float* x, const float* g, const float* h,
                                    Count rows) {
  Floats gr = 0, hr = 0, hrr = 0;
  in_vectors<float>(rows, [&](Count i, int lanes) {
    const Floats r = ramp_at(ramp, Floats::load(x + i, lanes));
    const Floats weighted = Floats::load(h + i, lanes) * r;
    gr = mul_add(Floats::load(g + i, lanes), r, gr);
    hr = hr + weighted;
    hrr = mul_add(weighted, r, hrr);
  });
  return {sum_of_lanes(gr), sum_of_lanes(hr), sum_of_lanes(hrr)};
}

// Tiles of 4 x 4 dot products stay in registers. BLAS is several times slower on so few columns.
[[gnu::flatten]] void normal_equations(const Block& block, const float* g, const float* h,
                                       float* out) {
  const Block a = block;
  const Count n = a.cols + 1;
  for (Count q = 0; q < a.cols; q += 4) {
    const float* right = a.data + q * a.stride;
    for (Count p = 0; p <= q; p += 4) {
      const float* left = a.data + p * a.stride;
      Floats sums[16];
      for (Floats& sum : sums) sum = 0;
      in_vectors<float>(a.rows, [&](Count i, int lanes) {
        const Floats weight = Floats::load(h + i, lanes);
        Floats weighted[4];
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) {
          weighted[k] = weight * Floats::load(right + k * a.stride + i, lanes);
        }
#pragma GCC unroll 16
        for (int k = 0; k < 16; ++k) {
          const Floats values = Floats::load(left + k / 4 * a.stride + i, lanes);
          sums[k] = mul_add(values, weighted[k % 4], sums[k]);
        }
      });
#pragma GCC unroll 16
      for (int k = 0; k < 16; ++k) out[p + k / 4 + (q + k % 4) * n] = sum_of_lanes(sums[k]);
    }
    Floats sums[8] = {0, 0, 0, 0, 0, 0, 0, 0};  // A' h and A' g, the last two columns
    in_vectors<float>(a.rows, [&](Count i, int lanes) {
      const Floats factors[2] = {Floats::load(h + i, lanes), Floats::load(g + i, lanes)};
#pragma GCC unroll 8
      for (int k = 0; k < 8; ++k) {
        const Floats values = Floats::load(right + k % 4 * a.stride + i, lanes);
        sums[k] = mul_add(factors[k / 4], values, sums[k]);
      }
    });
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) out[q + k % 4 + (a.cols + k / 4) * n] = sum_of_lanes(sums[k]);
  }
  Floats all_h = 0, all_g = 0;
  in_vectors<float>(a.rows, [&](Count i, int lanes) {
    all_h = all_h + Floats::load(h + i, lanes);
    all_g = all_g + Floats::load(g + i, lanes);
  });
  out[a.cols + a.cols * n] = sum_of_lanes(all_h);
  out[a.cols + n * n] = sum_of_lanes(all_g);
}

[[gnu::flatten]] void add_product(const Block& block, const float* b, float* out) {
  const Block a = block;
  in_vectors<float>(a.rows, [&](Count i, int lanes) {
    Floats sum = 0;
    for (Count j = 0; j < a.cols; ++j) {
      sum = mul_add(Floats::load(a.data + j * a.stride + i, lanes), b[j], sum);
    }
    (Floats::load(out + i, lanes) + sum).store(out + i, lanes);
  });
}

[[gnu::flatten]] void probabilities(const Block& logits, const Block& out) {
  in_vectors<float>(logits.rows, [&](Count i, int lanes) {
    const auto logit = [&](Count k) {
      return Floats::load(logits.data + k * logits.stride + i, lanes);
    };
    Floats top = logits.cols == 1 ? 0 : logit(0);
    for (Count k = 0; k < logits.cols; ++k) top = at_least(top, logit(k));
    Floats sum = logits.cols == 1 ? exp_of_negative(-top) : 0;
    for (Count k = 0; k < logits.cols; ++k) {
      const Floats odds = exp_of_negative(logit(k) - top);
      odds.store(out.data + k * out.stride + i, lanes);
      sum = sum + odds;
    }
    const Floats factor = 1 / sum;
    for (Count k = 0; k < logits.cols; ++k) {
      float* p = out.data + k * out.stride + i;
      (Floats::load(p, lanes) * factor).store(p, lanes);
    }
  });
}

}  // namespace

constinit const Kernels FASTELM_CATALOGUE{
    radial<double>, radial<float>, rough_softplus,   apply_walls, add_row,
    apply_ramp,     ramp_sums,     normal_equations, add_product, probabilities};

}  // namespace fastelm::simd::neurons
