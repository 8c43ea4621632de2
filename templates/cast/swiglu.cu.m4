// ==== SwiGLU: y = silu(x) up, where silu(x) = x sigmoid(x) ====

// What one chunk of y is made of. Zeros give zeros, so what lies beyond the matrix needs no care. Every step
// that needs y computes the same bits, because no product meets a sum but in multiply_add, and so no compiler
// can fuse them in two ways.
struct SwiGlu {
    WideChunk gates, ups;
GM_IF(GM_BACKWARD)
    WideChunk gradients;
    bool of_up; // y is the gradient of x and, to its right, that of up. A fragment lies within one of them.

    // The derivative of y in x is this times `open`, which is sigmoid(x).
    DEVICE float slope(u32 i, float open) const { return multiply_add(value_at(gates, i), 1 - open, 1) * value_at(ups, i); }

    DEVICE float value(u32 i) const {
        const float gate = value_at(gates, i), open = sigmoid(gate), for_gate = slope(i, open);
        return (of_up ? gate : for_gate) * open * value_at(gradients, i);
    }
GM_ELSE

    DEVICE float value(u32 i) const { return value_at(gates, i) * sigmoid(value_at(gates, i)) * value_at(ups, i); }
GM_END
};

