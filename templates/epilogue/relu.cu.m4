// A NaN stays one.
DEVICE float apply_relu(float x, Position) { return x < 0 ? 0 : x; }

