// ==== Interleaved gate: each even column of the GEMM is a gate, and the next one is its up ====

// Makes an octet of D from two adjacent ones of the GEMM.
DEVICE void gate_interleaved(float (&x)[8], const float (&first)[8], const float (&second)[8]) {
#pragma unroll
    for (u32 j = 0; j < 4; j++) {
        x[j] = GM_GATE«»(first[2 * j], first[2 * j + 1]);
        x[4 + j] = GM_GATE«»(second[2 * j], second[2 * j + 1]);
    }
}

