#include "reference/shuffle.h"

#include <string.h>

enum { WORDS = GM_CHUNK_CODES / GM_WORD_CODES };

/* Where a bit of the code in that column of a chunk goes. */
static int packed_place(const gm_packing *packing, int column, int bit) {
    const int run = column / packing->run;
    const int value = run / WORDS * packing->run + column % packing->run;
    return 32 * (run % WORDS) + packing->bits[value][bit];
}

uint32_t gm_packed_code(const gm_packing *packing, const uint8_t *row, int64_t column) {
    const uint8_t *chunk = row + column / GM_CHUNK_CODES * GM_CHUNK_BYTES;
    uint32_t code = 0;
    for (int bit = 0; bit < 4; bit++) {
        const int place = packed_place(packing, (int)(column % GM_CHUNK_CODES), bit);
        code |= (chunk[place / 8] >> place % 8 & 1U) << bit;
    }
    return code;
}

void gm_shuffle_init(gm_shuffle *shuffle, const gm_packing *packing, gm_direction direction) {
    memset(shuffle, 0, sizeof *shuffle);
    for (int plain = 0; plain < 4 * GM_CHUNK_CODES; plain++) {
        const int packed = packed_place(packing, plain / 4, plain % 4);
        const int from = direction == GM_TO_PACKED ? plain : packed;
        const int to = direction == GM_TO_PACKED ? packed : plain;
        for (uint64_t value = 0; value < 16; value++)
            shuffle->images[from / 4][value][to / 64] |= (value >> from % 4 & 1) << to % 64;
    }
}

void gm_shuffle_chunk(const gm_shuffle *shuffle, const uint8_t from[GM_CHUNK_BYTES],
                      uint8_t to[GM_CHUNK_BYTES]) {
    uint64_t image[2] = {0};
    for (size_t byte = 0; byte < GM_CHUNK_BYTES; byte++)
        for (int half = 0; half < 2; half++)
            image[half] |= shuffle->images[2 * byte][from[byte] % 16][half] |
                           shuffle->images[2 * byte + 1][from[byte] / 16][half];
    memcpy(to, image, sizeof image);
}

void gm_pack_row(const gm_shuffle *shuffle, const uint8_t *plain, int64_t k, uint8_t *packed) {
    const size_t rest = (size_t)(k % GM_CHUNK_CODES);
    const size_t end = ((size_t)k - rest) / 2;
    for (size_t at = 0; at < end; at += GM_CHUNK_BYTES)
        gm_shuffle_chunk(shuffle, plain + at, packed + at);
    if (rest == 0)
        return;
    uint8_t last[GM_CHUNK_BYTES] = {0};
    memcpy(last, plain + end, (rest + 1) / 2);
    last[rest / 2] %= 16;
    gm_shuffle_chunk(shuffle, last, packed + end);
}

void gm_unpack_row(const gm_shuffle *shuffle, const uint8_t *packed, int64_t k, uint8_t *plain) {
    for (int64_t first = 0; first < k; first += GM_CHUNK_CODES) {
        uint8_t chunk[GM_CHUNK_BYTES];
        gm_shuffle_chunk(shuffle, packed + first / 2, chunk);
        memcpy(plain + first / 2, chunk, (size_t)gm_min(GM_CHUNK_BYTES, (k - first + 1) / 2));
    }
    if (k % 2 != 0)
        plain[k / 2] %= 16;
}
