// The loop that turns a formula on vectors into a kernel.
#pragma once

#include "fastelm/simd/kernel.hpp"
#include "fastelm/simd/vector.hpp"

namespace fastelm::simd {
namespace {

constexpr int kLinesAhead = 4;

template <class T>
struct Parameters {
  Vector<T> a, b;
};

// A value per neuron as one line of a tile meets it: a run of values, or one value throughout.
template <class T>
class AlongLine {
 public:
  AlongLine(const T* values, T otherwise, bool neuron_per_line, std::int64_t line)
      : run_(neuron_per_line ? nullptr : values),
        constant_(values && neuron_per_line ? values[line] : otherwise) {}

  Vector<T> at(std::int64_t i, int count) const {
    return run_ ? Vector<T>::load(run_ + i, count) : constant_;
  }

 private:
  const T* run_;
  Vector<T> constant_;
};

// Bias, formula and the check for overflow, in one pass.
template <class Formula, bool kPerNeuron, class T>
[[gnu::flatten]] bool apply(const Tile<T>& shared_tile) {
  using V = Vector<T>;
  const Tile<T> tile = shared_tile;  // A copy, which the stores below cannot alias.
  typename V::Bits seen{};  // Gathers the bits of v - v: a zero, or a NaN unless v is finite.
  for (std::int64_t line = 0; line < tile.lines; ++line) {
    const T* in = tile.in + line * tile.stride;
    T* out = tile.out + line * tile.stride;
    const AlongLine<T> bias(tile.bias, -0.0, tile.neuron_per_line, line);
    const AlongLine<T> a(kPerNeuron ? tile.slopes : nullptr, tile.a, tile.neuron_per_line, line);
    // The processor does not foresee the jump to another line, which is dear if lines are short.
    const T* later = line + kLinesAhead < tile.lines ? in + kLinesAhead * tile.stride : in;
    const auto step = [&](std::int64_t i, int count) {
      __builtin_prefetch(later + i);
      const V z = V::load(in + i, count) + bias.at(i, count);
      const V value = Formula{}(z, Parameters<T>{a.at(i, count), tile.b});
      value.store(out + i, count);
      const auto check = (z - z).bits() | (value - value).bits();
      seen |= count == V::kLanes ? check : check & (typename V::Bits)V::first(count);
    };
    std::int64_t i = 0;
    for (; i + V::kLanes <= tile.length; i += V::kLanes) step(i, V::kLanes);
    if (i < tile.length) step(i, static_cast<int>(tile.length - i));
  }
  return !V::any((typename V::Mask)(seen << 1));
}

template <bool kPerNeuron = false, class Formula>
constexpr Definition define(const char* name, Traits traits, Formula) {
  traits.per_neuron = kPerNeuron;
  return {name, traits, apply<Formula, kPerNeuron, double>, apply<Formula, kPerNeuron, float>};
}

// Another name for `original`, with its parameters fixed.
constexpr Definition alias(const char* name, const char* original, Traits traits = {}) {
  traits.fixed = true;
  traits.same_as = original;
  return {name, traits, nullptr, nullptr};
}

}  // namespace
}  // namespace fastelm::simd
