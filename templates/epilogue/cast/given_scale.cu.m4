// ==== Cast: results leave as codes, with the bits that a cast of the stored results would give ====

DEVICE Scale given_scale(const Params &params) {
    const float given = load_global(params.d_scale);
    return {bits_of(given), 1 / given, given == given};
}

