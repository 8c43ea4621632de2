DEVICE float apply_silu(float x, Position) { return x * sigmoid(x); }

DEVICE float swiglu(float gate, float up) { return gate * sigmoid(gate) * up; }

