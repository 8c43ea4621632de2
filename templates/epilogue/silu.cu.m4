// x sigmoid(alpha x).
DEVICE float swish(float x, float alpha) { return x * quick_reciprocal(1 + quick_exp2(x * (alpha * -1.44269504f))); }

DEVICE float apply_silu(float x, Position) { return swish(x, 1); }

DEVICE float swiglu(float gate, float up) { return swish(gate, 1) * up; }

