#include "fastelm/features/activation.hpp"

#include <stdexcept>
#include <string>

namespace fastelm {
namespace {

constexpr Index kValuesPerTask = 1 << 16;

const simd::Definition* find(const simd::Catalogue& kernels, std::string_view name) {
  for (const simd::Definition& definition : std::span(kernels.definitions, kernels.size)) {
    if (name == definition.name) return &definition;
  }
  throw std::invalid_argument("unknown activation '" + std::string(name) + "'");
}

}  // namespace

std::span<const simd::Definition> activation_definitions() {
  return {simd::baseline.definitions, static_cast<std::size_t>(simd::baseline.size)};
}

Activation::Activation(std::string_view name, std::optional<double> a, std::optional<double> b,
                       std::string_view level)
    : kernels_(&catalogue(level)),
      formula_(find(*kernels_, name)),
      name_(formula_->name),
      a_(a.value_or(formula_->traits.a)),
      b_(b.value_or(formula_->traits.b)) {
  if (!formula_->kernel64) formula_ = find(*kernels_, formula_->traits.same_as);
}

Activation::Activation(std::shared_ptr<const CustomFunction> custom) : Activation("identity") {
  custom_ = std::move(custom);
  name_ = custom_->name.c_str();
}

// The formula is the identity here. It adds the biases before the call, and checks the results
// after.
template <class T>
bool Activation::apply_custom(simd::Tile<T> tile) const {
  const bool finite_sums = apply_formula(tile);
  if (!finite_sums && tile.bias) return false;  // a layer's overflow is not the function's fault
  const BasicView<T> out{tile.out, tile.length, tile.lines, tile.stride};
  Matrix buffer(out.rows * out.cols, 1);
  const View values{buffer.column(0), out.rows, out.cols, out.rows};
  for (Index j = 0; j < out.cols; ++j) std::copy_n(out.column(j), out.rows, values.column(j));
  custom_->apply({values.data, std::size_t(out.rows * out.cols)});
  for (Index j = 0; j < out.cols; ++j) std::copy_n(values.column(j), out.rows, out.column(j));
  tile.in = tile.out;
  tile.bias = nullptr;
  return apply_formula(tile) && finite_sums;
}

template bool Activation::apply_custom(simd::Tile<double>) const;
template bool Activation::apply_custom(simd::Tile<float>) const;

template <class T>
void activate(Team& team, const Activation& f, std::span<const T> z, T* out) {
  team.for_blocks(std::ssize(z), kValuesPerTask, [&](Index first, Index count) {
    f.apply<T>({.in = z.data() + first, .out = out + first, .length = count});
  });
}

template void activate(Team&, const Activation&, std::span<const double>, double*);
template void activate(Team&, const Activation&, std::span<const float>, float*);

}  // namespace fastelm
