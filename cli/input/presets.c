#include "cli/input/shape_list.h"

#include "gen/core/text.h"

typedef struct named_size {
    const char *name; /* NULL for the preset's own */
    int64_t m, n, k;
} named_size;

static const named_size decode[] = {
    {"tritonbench", 1, 2304, 2048},         {"tritonbench", 1, 8192, 16384},
    {"tritonbench", 4, 4096, 2304},         {"tritonbench", 4, 13312, 2048},
    {"tritonbench", 8, 2304, 2304},         {"tritonbench", 8, 8192, 6656},
    {"tritonbench", 16, 4096, 6656},        {"tritonbench", 16, 13312, 13312},
    {"tritonbench", 32, 2304, 16384},       {"tritonbench", 32, 8192, 13312},
    {"tritonbench", 64, 4096, 2048},        {"tritonbench", 64, 13312, 2048},
    {"tritonbench", 128, 2304, 6656},       {"tritonbench", 128, 8192, 2304},
    {"llama3-70b-qkv-tp8", 16, 1280, 8192}, {"llama3-70b-out", 16, 8192, 8192},
    {"llama3-70b-out", 128, 8192, 8192},    {"llama3-70b-up", 16, 28672, 8192},
    {"deepseek-v3-out", 64, 7168, 16384},
};

static const named_size prefill[] = {
    {"tritonbench", 2048, 8192, 2048},
    {"tritonbench", 2048, 13312, 6656},
    {"tritonbench", 4096, 2304, 13312},
    {"tritonbench", 4096, 13312, 2304},
    {"tritonbench", 16384, 4096, 16384},
    {"tritonbench", 16384, 8192, 13312},
    {"cube", 1024, 1024, 1024},
    {"cube", 4096, 4096, 4096},
    {"cube", 8192, 8192, 8192},
    {"llama3-70b-out", 512, 8192, 8192},
    {"llama3-70b-qkv-grad", 16384, 8192, 1280},
    {"deepseek-v3-down", 2048, 7168, 2048},
};

static const named_size ragged[] = {
    {"ragged", 200, 5008, 4112},  {"ragged", 333, 2880, 2880},   {"ragged", 600, 4608, 3584},
    {"ragged", 1000, 1008, 1008}, {"ragged", 2001, 10304, 2688}, {"ragged", 4176, 12288, 4096},
    {"ragged", 8352, 1536, 4096},
};

/* Llama 3 8B's layers, at batches that a server meets. Several are one row past a tile. */
static const named_size serving_layers[] = {
    {"qkv_proj", .n = 6144, .k = 4096},
    {"o_proj", .n = 4096, .k = 4096},
    {"gate_up_proj", .n = 28672, .k = 4096},
    {"down_proj", .n = 4096, .k = 14336},
};

static const int64_t serving_batches[] = {1,   16,  17,  32,  48,  64,   65,   96,   129,
                                          192, 257, 384, 512, 768, 1025, 1536, 2048, 8192};

enum { BATCHES = GM_COUNT(serving_batches), SERVING_SHAPES = GM_COUNT(serving_layers) * BATCHES };

static named_size serving(int64_t index) {
    named_size size = serving_layers[index / BATCHES];
    size.m = serving_batches[index % BATCHES];
    return size;
}

static const named_size llama[] = {
    {NULL, 16384, 1280, 8192},
    {NULL, 16384, 8192, 1024},
    {NULL, 16384, 7168, 8192},
    {NULL, 16384, 8192, 3584},
};

/* This and the four presets after it are the sweeps of torchao's sparsity benchmark, with its
 * sparse operand as B. */
static const named_size llama3_8b_a[] = {
    {NULL, 13312, 4096, 16384}, {NULL, 16384, 4096, 6560}, {NULL, 22528, 4096, 32768},
    {NULL, 32768, 4096, 11264}, {NULL, 5632, 4096, 16384}, {NULL, 16384, 4096, 2816},
};

static const named_size llama3_8b_w[] = {
    {NULL, 11008, 16, 4096},   {NULL, 4096, 16, 4096},   {NULL, 4096, 16, 11008},
    {NULL, 11008, 4096, 4096}, {NULL, 4096, 4096, 4096}, {NULL, 4096, 4096, 11008},
    {NULL, 11008, 8192, 4096}, {NULL, 4096, 8192, 4096}, {NULL, 4096, 8192, 11008},
};

static const named_size vit_mlp[] = {
    {NULL, 50432, 768, 3072},
    {NULL, 50432, 3072, 3072},
    {NULL, 65792, 1280, 5120},
    {NULL, 65792, 5120, 1280},
};

static named_size nvidia_fixed_k(int64_t index) {
    const int64_t side = 3072 + 1024 * index;
    return (named_size){NULL, side, side, 10240};
}

static named_size nvidia_fixed_mn(int64_t index) {
    return (named_size){NULL, 10240, 10240, 2560 + 1280 * index};
}

static named_size pow2(int64_t index) {
    const int64_t side = INT64_C(1024) << index;
    return (named_size){NULL, side, side, side};
}

enum { SWEEP_STEPS = 8, SWEEP_SHAPES = SWEEP_STEPS * SWEEP_STEPS * SWEEP_STEPS };

static int64_t sweep_side(int64_t step) {
    return INT64_C(256) << step % SWEEP_STEPS;
}

static named_size sweep(int64_t index) {
    return (named_size){NULL, sweep_side(index / SWEEP_STEPS / SWEEP_STEPS),
                        sweep_side(index / SWEEP_STEPS), sweep_side(index)};
}

/* The down projections of four mixtures of experts. DeepSeek-V3's are those of one GPU in eight. */
static const gm_linear mixtures[] = {
    {"qwen3-30b-a3b", 2048, 768, {128, .top_k = 8}},
    {"deepseek-v3-ep8", 7168, 2048, {32, .top_k = 8}},
    {"mixtral-8x7b", 4096, 14336, {8, .top_k = 2}},
    {"gpt-oss-20b", 2880, 2880, {32, .top_k = 4}},
};

static const int64_t mixture_tokens[] = {1, 16, 256, 2048, 8192};

static gemmill_status add_mixture(gm_shape_list *list, gm_extent tokens, const gm_linear *down,
                                  gemmill_error *error) {
    if (list->kind == GM_EXPERT_LAYERS)
        return gm_shape_list_add_expert_layer(list, down->name, tokens, down, error);
    const gm_linear layers[] = {{"gate-up", 2 * down->k, down->n, down->experts},
                                {"down", down->n, down->k, down->experts}};
    for (size_t i = 0; i < GM_COUNT(layers); i++) {
        gm_value name = {""};
        gm_append(name.text, sizeof name.text, "%s-%s", down->name, layers[i].name);
        gm_linear named = layers[i];
        named.name = name.text;
        GM_TRY(gm_shape_list_add_linear(list, tokens, &named, error));
    }
    return GEMMILL_OK;
}

static gemmill_status add_mixtures(gm_shape_list *list, gemmill_error *error) {
    const size_t batches = list->kind == GM_WEIGHTS ? 1 : GM_COUNT(mixture_tokens);
    for (size_t model = 0; model < GM_COUNT(mixtures); model++)
        for (size_t i = 0; i < batches; i++)
            GM_TRY(add_mixture(list, (gm_extent){mixture_tokens[i], mixture_tokens[i], false},
                               &mixtures[model], error));
    return GEMMILL_OK;
}

/* Each has a table or a formula, except the one of mixtures. */
static const struct preset {
    const char *name;
    int64_t count;
    const named_size *table;
    named_size (*formula)(int64_t index);
} presets[] = {
    {"decode", GM_COUNT(decode), .table = decode},
    {"prefill", GM_COUNT(prefill), .table = prefill},
    {"ragged", GM_COUNT(ragged), .table = ragged},
    {"serving", SERVING_SHAPES, .formula = serving},
    {.name = "moe"},
    {"llama", GM_COUNT(llama), .table = llama},
    {"pow2", 5, .formula = pow2},
    {"sweep", SWEEP_SHAPES, .formula = sweep},
    {"llama3-8b-a", GM_COUNT(llama3_8b_a), .table = llama3_8b_a},
    {"llama3-8b-w", GM_COUNT(llama3_8b_w), .table = llama3_8b_w},
    {"vit-mlp", GM_COUNT(vit_mlp), .table = vit_mlp},
    {"nvidia-fixed-k", 18, .formula = nvidia_fixed_k},
    {"nvidia-fixed-mn", 15, .formula = nvidia_fixed_mn},
};

gemmill_status gm_shape_list_add_preset(gm_shape_list *list, const char *preset,
                                        gemmill_error *error) {
    int choice;
    GM_TRY(GM_PARSE_CHOICE("preset", preset, presets, &choice, error));
    const struct preset *chosen = &presets[choice];
    if (chosen->count == 0)
        return add_mixtures(list, error);
    if (list->kind == GM_EXPERT_LAYERS)
        return gm_invalid(error, "the preset %s has no experts; try --preset moe", preset);
    for (int64_t i = 0; i < chosen->count; i++) {
        const named_size size = chosen->table ? chosen->table[i] : chosen->formula(i);
        const gm_linear layer = {size.name ? size.name : chosen->name, size.n, size.k, {0}};
        GM_TRY(gm_shape_list_add_linear(list, (gm_extent){size.m, size.m, false}, &layer, error));
    }
    return GEMMILL_OK;
}
