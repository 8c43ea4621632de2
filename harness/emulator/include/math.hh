// The math functions that docs/epilogues.md promises, from the host's library. Its own header
// would take longer to compile than most kernels.
#ifndef GM_EMULATOR_MATH_HH
#define GM_EMULATOR_MATH_HH

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GM_UNARY(name)                                                                             \
    extern "C" float name##f(float) noexcept;                                                      \
    extern "C" double name(double) noexcept;                                                       \
    inline float name(float a) {                                                                   \
        return name##f(a);                                                                         \
    }

#define GM_BINARY(name)                                                                            \
    extern "C" float name##f(float, float) noexcept;                                               \
    extern "C" double name(double, double) noexcept;                                               \
    template <class A, class B> auto name(A a, B b) {                                              \
        if constexpr (sizeof(a + b) == sizeof(float))                                              \
            return name##f(a, b);                                                                  \
        else                                                                                       \
            return name(double(a), double(b));                                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
GM_UNARY(exp) GM_UNARY(exp2) GM_UNARY(expm1) GM_UNARY(log) GM_UNARY(log2) GM_UNARY(log10)
GM_UNARY(log1p) GM_UNARY(sqrt) GM_UNARY(cbrt) GM_UNARY(erf) GM_UNARY(erfc)
GM_UNARY(sin) GM_UNARY(cos) GM_UNARY(tan) GM_UNARY(asin) GM_UNARY(acos) GM_UNARY(atan)
GM_UNARY(sinh) GM_UNARY(cosh) GM_UNARY(tanh) GM_UNARY(asinh) GM_UNARY(acosh) GM_UNARY(atanh)
GM_UNARY(fabs) GM_UNARY(floor) GM_UNARY(ceil) GM_UNARY(trunc) GM_UNARY(round) GM_UNARY(rint)
GM_BINARY(pow) GM_BINARY(fmod) GM_BINARY(hypot) GM_BINARY(copysign) GM_BINARY(fmin) GM_BINARY(fmax)

extern "C" float fmaf(float, float, float) noexcept;
// clang-format on

inline float rsqrtf(float a) {
    return 1 / sqrtf(a);
}

inline bool isnan(double a) {
    return __builtin_isnan(a);
}

inline bool isinf(double a) {
    return __builtin_isinf(a) != 0;
}

inline bool isfinite(double a) {
    return __builtin_isfinite(a);
}

template <class T> T abs(T a) {
    return a < 0 ? -a : a + 0;
}

// As CUDA's and HIP's: a NaN loses.
template <class A, class B> auto min(A a, B b) {
    return a < b || isnan(b) ? a : b;
}

template <class A, class B> auto max(A a, B b) {
    return a > b || isnan(b) ? a : b;
}

#endif
