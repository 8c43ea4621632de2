// Interval arithmetic, against which the user's expression is compiled for the host. Every float
// becomes a Real: a value in double precision, and the range in which a kernel's fp32 must lie.
// Ranges are rounded outwards to fp32, so they hold whether or not a product is fused with a sum.
#ifndef GM_REFERENCE_INTERVAL_HH
#define GM_REFERENCE_INTERVAL_HH

#include <initializer_list>

namespace interval {

constexpr double infinity = __builtin_inf();

// The GPUs' math functions are within 16 units in the last place.
constexpr double function_error = 0x1p-19, least_normal = 0x1p-126;

// A comparison that the ranges leave open is a fork. The expression runs once for each path.
struct Path {
    static constexpr int MAX_FORKS = 32;
    unsigned long long flips; // a bit for each fork that goes against the values
    int forks;
    bool lost; // there are too many paths to follow

    bool fork(bool by_values) {
        lost |= forks == MAX_FORKS;
        return lost ? by_values : by_values != ((flips >> forks++ & 1) != 0);
    }

    bool advance() {
        while (forks > 0 && (flips >> (forks - 1) & 1) != 0)
            flips ^= 1ULL << --forks;
        const bool more = forks > 0;
        flips |= more ? 1ULL << (forks - 1) : 0;
        forks = 0;
        return more;
    }
};

inline thread_local Path path;

inline double round_down(double bound) {
    const auto near = static_cast<float>(bound);
    return near > bound ? __builtin_nextafterf(near, -__builtin_inff()) : near;
}

// A range of NaNs is a NaN for certain. One from -infinity to infinity may be anything, NaN too.
struct Real {
    double value, low, high;

    Real(double value, double low, double high)
        : value(value), low(round_down(low)), high(-round_down(-high)) {
    }

    Real(double exact) : Real(exact, exact, exact) {
    }

    bool is_unknown() const {
        return low == -infinity && high == infinity;
    }

    bool holds(double point) const {
        return low <= point && point <= high;
    }

    explicit operator bool() const {
        return holds(0) && low < high ? path.fork(value != 0) : value != 0;
    }

    template <class Integer> explicit operator Integer() const {
        const double first = __builtin_trunc(low);
        const double last = __builtin_trunc(high);
        path.lost |= !(last - first <= 1);
        const bool up = first < last && path.fork(__builtin_trunc(value) == last);
        return path.lost ? 0 : static_cast<Integer>(up ? last : first);
    }
};

inline Real unknown(double value) {
    return {value, -infinity, infinity};
}

// The least range that holds the value and the extremes.
inline Real hull(double value, std::initializer_list<double> extremes) {
    double low = value;
    double high = value;
    for (const double each : extremes) {
        if (__builtin_isnan(each) != __builtin_isnan(value))
            return unknown(value);
        low = each < low ? each : low;
        high = each > high ? each : high;
    }
    return {value, low, high};
}

// For a function that rises or falls over the whole of each range.
template <class F> Real monotone(F f, Real a, Real b = 0) {
    const double value = f(a.value, b.value);
    return a.is_unknown() || b.is_unknown() ? unknown(value)
                                            : hull(value, {f(a.low, b.low), f(a.low, b.high),
                                                           f(a.high, b.low), f(a.high, b.high)});
}

inline Real inexact(Real a) {
    const auto slack = [](double bound) {
        return __builtin_isinf(bound) ? 0 : __builtin_fabs(bound) * function_error + least_normal;
    };
    return {a.value, a.low - slack(a.low), a.high + slack(a.high)};
}

// Arithmetic

inline Real operator+(Real a) {
    return a;
}

inline Real operator-(Real a) {
    return {-a.value, -a.high, -a.low};
}

inline Real operator+(Real a, Real b) {
    return monotone([](double p, double q) { return p + q; }, a, b);
}

inline Real operator-(Real a, Real b) {
    return a + -b;
}

inline Real operator*(Real a, Real b) {
    return monotone([](double p, double q) { return p * q; }, a, b);
}

inline Real operator/(Real a, Real b) {
    return b.holds(0) && b.low < b.high ? unknown(a.value / b.value)
                                        : monotone([](double p, double q) { return p / q; }, a, b);
}

// Comparisons

inline bool is_open(Real a, Real b) {
    return a.low <= b.high && b.low <= a.high && (a.low < a.high || b.low < b.high);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GM_COMPARISON(op)                                                                          \
    inline bool operator op(Real a, Real b) {                                                      \
        return is_open(a, b) ? path.fork(a.value op b.value) : a.low op b.low;                     \
    }

#define GM_ASSIGNMENT(assign, op)                                                                  \
    inline Real &operator assign(Real &a, Real b) {                                                \
        return a = a op b;                                                                         \
    }

// Defines a function under the names of its float and its double forms.
#define GM_UNARY(name, result)                                                                     \
    inline Real name(Real a) {                                                                     \
        [[maybe_unused]] const auto f = [](double p, double) { return __builtin_##name(p); };      \
        return result;                                                                             \
    }                                                                                              \
    inline constexpr auto name##f = name;

#define GM_BINARY(name, result)                                                                    \
    inline Real name(Real a, Real b) {                                                             \
        [[maybe_unused]] const auto f = [](double p, double q) { return __builtin_##name(p, q); }; \
        return result;                                                                             \
    }                                                                                              \
    inline constexpr auto name##f = name;
// NOLINTEND(bugprone-macro-parentheses)

#define GM_MONOTONE(name) GM_UNARY(name, inexact(monotone(f, a)))
#define GM_STEPS(name) GM_UNARY(name, monotone(f, a))

// For a function that is nowhere steeper than 1.
template <class F> Real gentle(F f, Real a) {
    const double value = f(a.value, 0);
    const double reach = __builtin_fmax(a.high - a.value, a.value - a.low);
    return a.is_unknown() ? unknown(value) : inexact(hull(value, {value - reach, value + reach}));
}

inline Real magnitude(Real a) {
    const double value = __builtin_fabs(a.value);
    if (a.is_unknown())
        return unknown(value);
    return hull(value, {__builtin_fabs(a.low), __builtin_fabs(a.high), a.holds(0) ? 0 : value});
}

// A power has its extremes at the ends of the base's range, or at 0. A negative base needs a whole
// exponent.
template <class F> Real power(F f, Real a, Real b) {
    const Real ends = monotone(f, a, b);
    if (!a.holds(0) || ends.is_unknown())
        return inexact(ends);
    return b.low < 0 ? unknown(ends.value)
                     : inexact(hull(ends.value, {ends.low, ends.high, f(0, b.low), f(0, b.high)}));
}

// clang-format off
GM_COMPARISON(<) GM_COMPARISON(<=) GM_COMPARISON(>) GM_COMPARISON(>=) GM_COMPARISON(==) GM_COMPARISON(!=)
GM_ASSIGNMENT(+=, +) GM_ASSIGNMENT(-=, -) GM_ASSIGNMENT(*=, *) GM_ASSIGNMENT(/=, /)

GM_MONOTONE(exp) GM_MONOTONE(exp2) GM_MONOTONE(expm1) GM_MONOTONE(log) GM_MONOTONE(log2)
GM_MONOTONE(log10) GM_MONOTONE(log1p) GM_MONOTONE(sqrt) GM_MONOTONE(cbrt) GM_MONOTONE(erf)
GM_MONOTONE(erfc) GM_MONOTONE(asin) GM_MONOTONE(acos) GM_MONOTONE(atan) GM_MONOTONE(sinh)
GM_MONOTONE(tanh) GM_MONOTONE(asinh) GM_MONOTONE(acosh) GM_MONOTONE(atanh)
GM_STEPS(floor) GM_STEPS(ceil) GM_STEPS(trunc) GM_STEPS(round) GM_STEPS(rint)
GM_UNARY(fabs, magnitude(a))
GM_UNARY(cosh, inexact(monotone(f, magnitude(a))))
GM_UNARY(sin, gentle(f, a))
GM_UNARY(cos, gentle(f, a))
GM_UNARY(tan, inexact(sin(a) / cos(a)))
GM_BINARY(fmin, monotone(f, a, b))
GM_BINARY(fmax, monotone(f, a, b))
GM_BINARY(pow, power(f, a, b))
GM_BINARY(hypot, inexact(monotone(f, magnitude(a), magnitude(b))))
GM_BINARY(fmod, a - trunc(a / b) * b)
GM_BINARY(copysign, (b.holds(0) ? path.fork(f(1, b.value) < 0) : b.value < 0) ? -fabs(a) : fabs(a))
    // clang-format on

    inline Real fmaf(Real a, Real b, Real c) {
    return a * b + c;
}

inline Real rsqrtf(Real a) {
    return inexact(1 / sqrt(a));
}

inline Real abs(Real a) {
    return fabs(a);
}

inline Real min(Real a, Real b) {
    return fmin(a, b);
}

inline Real max(Real a, Real b) {
    return fmax(a, b);
}

inline int abs(int a) {
    return a < 0 ? -a : a;
}

inline int min(int a, int b) {
    return a < b ? a : b;
}

inline int max(int a, int b) {
    return a > b ? a : b;
}

inline bool isnan(Real a) {
    return a.is_unknown() ? path.fork(__builtin_isnan(a.value)) : __builtin_isnan(a.value);
}

inline bool isinf(Real a) {
    return fabs(a) == infinity;
}

inline bool isfinite(Real a) {
    return fabs(a) < infinity;
}

// Follows every path of `evaluate`. It writes the value, and a bound that is infinite if nothing is
// known. An infinity or a NaN is written only if it is certain.
template <class F> void enclose(F evaluate, double *value, double *bound) {
    constexpr int max_paths = 256;
    path = {};
    Real all = evaluate();
    for (int paths = 1; !path.lost && !all.is_unknown() && path.advance(); paths++) {
        const Real other = evaluate();
        all = hull(all.value, {all.low, all.high, other.low, other.high});
        path.lost |= paths == max_paths;
    }
    const bool certain = !path.lost && !(all.low < all.high);
    const bool bounded = !path.lost && __builtin_isfinite(all.high - all.low);
    *value = certain ? all.low : __builtin_isfinite(all.value) ? all.value : 0;
    *bound = certain   ? 0
             : bounded ? __builtin_fmax(all.high - all.value, all.value - all.low)
                       : infinity;
}

} // namespace interval

#endif
