// The gate is clamped above, and up on both sides. A NaN stays one.
DEVICE float swiglu_clamped(float gate, float up) {
    const float limit = float_of(GM_SWIGLU_LIMIT), alpha = float_of(GM_SWIGLU_ALPHA);
    gate = gate > limit ? limit : gate;
    up = up > limit ? limit : up < -limit ? -limit : up;
    return gate * sigmoid(gate, alpha) * m4_ifelse(GM_SWIGLU_BETA, 1, (up + 1), up);
}

