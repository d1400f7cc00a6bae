// An activation function with its parameters. The formulas are in simd/catalogue.cpp.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "fastelm/runtime/instruction_set.hpp"
#include "fastelm/runtime/team.hpp"

namespace fastelm {

std::span<const simd::Definition> activation_definitions();

// A function that is not in the catalogue. `apply` replaces each value by the function of it. It is
// called on several threads at once, and may throw.
struct CustomFunction {
  std::string name;
  std::function<void(std::span<double>)> apply;
};

class Activation {
 public:
  // A parameter left out takes its default. Throws std::invalid_argument for an unknown name.
  explicit Activation(std::string_view name, std::optional<double> a = {},
                      std::optional<double> b = {}, std::string_view level = instruction_set());
  explicit Activation(std::shared_ptr<const CustomFunction> custom);

  const char* name() const { return name_; }
  const simd::Catalogue& kernels() const { return *kernels_; }

  // Runs the tile with this function's parameters. Returns whether all that it met was finite.
  template <class T>
  bool apply(simd::Tile<T> tile) const {
    return custom_ ? apply_custom(tile) : apply_formula(tile);
  }

 private:
  template <class T>
  bool apply_formula(simd::Tile<T> tile) const {
    tile.a = static_cast<T>(a_);
    tile.b = static_cast<T>(b_);
    if constexpr (std::is_same_v<T, double>) {
      return formula_->kernel64(tile);
    } else {
      return formula_->kernel32(tile);
    }
  }

  template <class T>
  bool apply_custom(simd::Tile<T> tile) const;

  const simd::Catalogue* kernels_;
  const simd::Definition* formula_;
  const char* name_;
  double a_, b_;
  std::shared_ptr<const CustomFunction> custom_;
};

// out[i] = f(z[i]) for as many values as z has, which may be NaN or infinite. T is float or double.
template <class T>
void activate(Team& team, const Activation& f, std::span<const T> z, T* out);

}  // namespace fastelm
