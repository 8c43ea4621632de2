// ==== Rule: an e4m3 scale for each block, times an fp32 scale for the tensor ====

DEVICE float tensor_scale_for(u32 amax) {
    constexpr float RANGE = Element::LARGEST * e4m3::LARGEST;
    return amax < FP32_INFINITY ? max_f32(float_of(amax), 1e-12f) / RANGE : float_of(FP32_NAN);
}

struct Rule {
    float tensor_scale;

    // Every thread works out the tensor's scale, and the first stores it.
    DEVICE Rule(const Params &params) : tensor_scale(tensor_scale_for(load_global(params.amax))) {
        if (GM_BLOCK_INDEX == 0 && thread_index() == 0)
            store_global(params.tensor_scale, tensor_scale);
    }

    DEVICE Scale scale_for(u32 amax) const {
        const float wanted = float_of(amax) / Element::LARGEST / tensor_scale;
        const u32 code = encode<e4m3>(max_f32(wanted, 0x1p-6f));
        const bool finite = tensor_scale == tensor_scale;
        return {ScaleCode(finite ? code : 0x7F), 1 / tensor_scale / decode<e4m3>(code), finite};
    }
};

DEVICE float decode_scale(ScaleCode code) { return decode<e4m3>(code); }

