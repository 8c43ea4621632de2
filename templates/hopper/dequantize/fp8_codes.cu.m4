// One-byte scales multiply bf16, and fp32 ones take fp16. Without either, the codes take the type of A.
m4_define(«GM_TO_BF16», m4_eval(GM_X_IS_MX || !(GM_MMA_IS_FP16 || GM_X_HAS_BLOCK_SCALES)))m4_dnl
DEVICE u32 decode_pair(CodePair codes) {
    return m4_ifelse(GM_TO_BF16, 1, GM_X_PTX«»_pair_to_bf16, fp8_pair_to_fp16<m4_ifelse(GM_X_PTX, e5m2, true, false)>)(codes);
}

