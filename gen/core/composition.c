#include "gen/core/composition.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void gm_use_pieces(gm_composition *composition, const char *const *pieces, size_t count) {
    for (size_t i = 0; i < count; i++) {
        bool wanted = pieces[i];
        for (int at = 0; wanted && at < gm_min(composition->count, GM_MAX_PIECES); at++)
            wanted = strcmp(composition->pieces[at], pieces[i]) != 0;
        if (wanted && composition->count++ < GM_MAX_PIECES)
            composition->pieces[composition->count - 1] = pieces[i];
    }
}

void gm_define_number(gm_composition *composition, const char *name, int64_t value) {
    char digits[24] = "";
    gm_append(digits, sizeof digits, "%" PRId64, value);
    gm_define_text(composition, name, digits);
}

void gm_define_float_bits(gm_composition *composition, const char *name, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    gm_define_number(composition, name, bits);
}

void gm_define_numbers(gm_composition *composition, const gm_parameter *parameters, size_t count) {
    for (size_t i = 0; i < count; i++)
        gm_define_number(composition, parameters[i].name, parameters[i].value);
}

void gm_define_text(gm_composition *composition, const char *name, const char *value) {
    gm_text_printf(&composition->parameters, "m4_define(«GM_%s%s», «%s»)m4_dnl\n",
                   composition->prefix ? composition->prefix : "", name, value);
}

void gm_define_built(gm_composition *composition, const char *name, gm_text *value) {
    gm_define_text(composition, name, value->data ? value->data : "");
    composition->parameters.failed |= value->failed;
    gm_text_free(value);
}

void gm_define_list(gm_composition *composition, const char *name, const char *const *items,
                    size_t count) {
    gm_text list = {0};
    for (size_t i = 0; i < count; i++)
        if (items[i])
            gm_text_printf(&list, "GM_ITEM(%s)", items[i]);
    gm_define_built(composition, name, &list);
}

void gm_use_target(gm_composition *composition, const gm_gpu *gpu, const gm_element *wide) {
    const gm_architecture *architecture = gm_gpu_architecture(gpu);
    const gm_parameter parameters[] = {
        {"CUDA", architecture->cuda},
        {"SM", architecture->cuda ? (int)strtol(gpu->arch + strlen("sm_"), NULL, 10) : 0},
        {"DEPENDENT_LAUNCH", architecture->dependent_launch},
        {"OUT_BYTES", wide->bytes},
        {"OUT_IS_BF16", wide->class == GM_CLASS_BF16},
    };
    gm_define_numbers(composition, parameters, GM_COUNT(parameters));
    gm_define_text(composition, "OUT_PTX", wide->ptx);
    GM_USE(composition, architecture->cuda ? "prelude/cuda" : "prelude/gfx942", "prelude/integers",
           "prelude/views");
}

void gm_define_params(gm_composition *composition, const gm_launch *launch) {
    gm_text members = {0};
    gm_params_declare(launch, &members);
    gm_define_built(composition, "PARAMS", &members);
    gm_define_number(composition, "PARAMS_BYTES", gm_params_bytes(launch));
}

gemmill_status gm_composition_check(const gm_composition *composition, gemmill_error *error) {
    GM_TRY(gm_check_limit("template pieces", composition->count, GM_MAX_PIECES, error));
    return gm_text_status(&composition->parameters, error);
}

uint64_t gm_composition_hash(const gm_composition *composition) {
    const gm_text *parameters = &composition->parameters;
    uint64_t hash = gm_hash(GM_HASH_START, parameters->data, parameters->size);
    for (int i = 0; i < composition->count; i++)
        hash = gm_hash(hash, composition->pieces[i], strlen(composition->pieces[i]) + 1);
    return hash;
}
