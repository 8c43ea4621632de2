GM_IF(GM_GELU_TANH)
// GELU is x Phi(x), here with the tanh form of Phi, to within 5e-6.
constexpr float GELU_1 = -1.15089095f, GELU_2 = -0.459925413f, GELU_3 = -0.0519005805f;
constexpr float GELU_4 = 0.0102473795f, GELU_5 = -0.0021436424f;
GM_ELSE
// GELU is x Phi(x), where Phi is the normal distribution function, here to within 6e-7.
constexpr float GELU_1 = -1.15108073f, GELU_2 = -0.459318578f, GELU_3 = -0.0524500534f;
constexpr float GELU_4 = 0.00732601061f, GELU_5 = -0.000505492324f;
GM_END

// The special function unit is the bottleneck of an epilogue. So the logarithm of the tail Phi(-|x|) is a
// minimax polynomial, which leaves one exponential and no division. It falls for ever, and needs no clamp.
DEVICE float gelu(float x) {
    const float t = absolute(x);
    float power = multiply_add(GELU_5, t, GELU_4);
    power = multiply_add(power, t, GELU_3);
    power = multiply_add(power, t, GELU_2);
    power = multiply_add(power, t, GELU_1);
    const float tail = quick_exp2(multiply_add(power, t, -1));
    return x * (x < 0 ? tail : 1 - tail);
}

DEVICE float apply_gelu(float x, Position) { return gelu(x); }

DEVICE float geglu(float gate, float up) { return gelu(gate) * up; }

