// ==== Views: an address, with strides in elements ====

// A stride of 0 repeats one value, such as a scale for the whole tensor.
template <class T> struct Vector {
    T *data;
    i64 stride;
};

template <class T> struct Matrix {
    T *data;
    i64 row_stride;
};

template <class T> struct StridedMatrix {
    T *data;
    i64 row_stride, column_stride;
};

template <class T> DEVICE T load_entry(StridedMatrix<const T> matrix, u32 row, u32 column) {
    return load_global(matrix.data + row * matrix.row_stride + column * matrix.column_stride);
}

// Adjacent values that move in one access.
template <u32 COUNT> struct alignas(4 * COUNT) Floats {
    float values[COUNT];
};

