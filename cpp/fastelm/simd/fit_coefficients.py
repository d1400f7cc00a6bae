"""Print coefficients.hpp: the polynomials and split constants behind functions.hpp.

    python fit_coefficients.py | clang-format --assume-filename=x.hpp > coefficients.hpp

Each polynomial is a Chebyshev interpolant, within a small factor of the best of its degree.
"""

import mpmath as mp

mp.mp.dps = 60
HALF_LN2 = mp.log(2) / 2 * 1.001  # The margins cover a quotient rounded to the wrong side.
QUARTER_PI = mp.pi / 4 * 1.01


def of_square(function):
    return lambda square: function(mp.sqrt(square))


def normal_tail(y):
    u = y + 2
    t = u / (1 - u / 4)
    return t * mp.ncdf(-t) * mp.exp(t * t / 2) / u


def polynomials(double):
    """Rows of (name, meaning, function, interval, number of terms)."""
    last_t = mp.mpf(40 if double else 15)
    return [
        (
            "kExp",
            "e^r = 1 + r + r^2 P(r), |r| <= ln(2) / 2",
            lambda r: mp.hyp1f1(1, 3, r) / 2,
            [-HALF_LN2, HALF_LN2],
            10 if double else 5,
        ),
        (
            "kLog",
            "2 atanh(u / 2) = u + u^3 P(u^2), u <= 2/3",
            of_square(lambda u: (2 * mp.atanh(u / 2) - u) / u**3),
            [0, mp.mpf(4) / 9],
            10 if double else 4,
        ),
        (
            "kSin",
            "sin r = r + r^3 P(r^2), |r| <= pi / 4",
            of_square(lambda r: (mp.sin(r) - r) / r**3),
            [0, QUARTER_PI**2],
            6 if double else 3,
        ),
        (
            "kCos",
            "cos r = 1 + r^2 P(r^2), |r| <= pi / 4",
            of_square(lambda r: (mp.cos(r) - 1) / r**2),
            [0, QUARTER_PI**2],
            7 if double else 4,
        ),
        (
            "kAsin",
            "asin s = s + s^3 P(s^2), s <= 1/2",
            of_square(lambda s: (mp.asin(s) - s) / s**3),
            [0, 0.25],
            13 if double else 5,
        ),
        (
            "kNormalTail",
            f"t Phi(-t) = e^(-t^2 / 2) u P(u - 2), u = t / (1 + t / 4), t <= {int(last_t)}",
            normal_tail,
            [-2, last_t / (1 + last_t / 4) - 2],
            23 if double else 10,
        ),
    ]


def split(value, widths):
    """Pieces of the given numbers of bits that add up to `value`."""
    pieces = []
    for bits in widths:
        rest = value - sum(pieces)
        with mp.workprec(bits):
            pieces.append(+rest)
    return pieces


def print_array(name, comment, values, double):
    literals = [f"{float(v)!r}" if double else f"{float(v):.9e}f" for v in values]
    print(f"// {comment}")
    print(f"static constexpr {'double' if double else 'float'} {name}[] = ")
    print("{" + ", ".join(literals) + "};")


def print_struct(double):
    print(f"template <> struct Coefficients<{'double' if double else 'float'}> {{")
    for name, meaning, function, interval, terms in polynomials(double):
        descending, error = mp.chebyfit(function, interval, terms, error=True)
        print_array(name, f"{meaning}; P within {float(error):.0e}.", descending[::-1], double)
    for name, meaning, value, widths in [
        ("kLn2", "ln 2", mp.log(2), [40, 53] if double else [15, 24]),
        ("kHalfPi", "pi / 2", mp.pi / 2, [30, 30, 30, 53] if double else [10, 10, 10, 10, 24]),
    ]:
        print_array(name, f"{meaning} in pieces of {widths} bits.", split(value, widths), double)
    print("};\n")


if __name__ == "__main__":
    print("// Written by fit_coefficients.py. Polynomials list their constant term first.")
    print("#pragma once\n\nnamespace fastelm::simd {\nnamespace {\n")
    print("template <class T> struct Coefficients;\n")
    print_struct(double=True)
    print_struct(double=False)
    print("}  // namespace\n}  // namespace fastelm::simd")
