// C may be D itself. So an element is read before its result is stored, and no two tiles share one.
DEVICE Out load_c(Position at) {
    return at.is_inside() ? load_global(at.params.c.data + at.row * at.params.c.row_stride + at.col) : Out(0);
}

// It is never fused with a product before it, so the bits do not depend on how C is fetched.
DEVICE float add_c(float x, Out c) { return add_unfused(x, widen(c)); }

