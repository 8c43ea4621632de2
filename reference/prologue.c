#include "reference/prologue.h"

#include <math.h>

/* A sigmoid in fp32 may be zero below 2^-126, so it counts as no smaller than this. */
static const double least_sigmoid = 0x1p-100;

static void put(const gm_prologue_row *row, int64_t i, double value, double size) {
    row->y[i] = value;
    if (row->y_size)
        row->y_size[i] = size;
}

static void swiglu(const gm_prologue *prologue, int64_t columns, const gm_prologue_row *row) {
    const bool backward = prologue->backward;
    const double weight = prologue->row_weight ? row->row_weight : 1;
    const int64_t gates = backward ? columns / 2 : columns;
    for (int64_t i = 0; i < gates; i++) {
        const double x = row->x[i];
        const double sigmoid = 1 / (1 + exp(-x));
        const double size = fmax(sigmoid, least_sigmoid);
        if (!backward) {
            put(row, i, x * sigmoid * row->up[i] * weight, size * fabs(x * row->up[i] * weight));
            continue;
        }
        const double dy = row->dy[i] * weight;
        const double outer = dy * row->up[i];
        put(row, i, outer * sigmoid * (1 + x * (1 - sigmoid)), size * fabs(outer) * (1 + fabs(x)));
        put(row, gates + i, dy * x * sigmoid, size * fabs(dy * x));
        if (prologue->row_weight)
            *row->dweight += x * sigmoid * row->up[i] * row->dy[i];
        if (prologue->row_weight && row->dweight_size)
            *row->dweight_size += size * fabs(x * row->up[i] * row->dy[i]);
    }
}

typedef struct statistics {
    double mean, mean_size; /* zero for RMSNorm */
    double root;
} statistics;

static statistics statistics_of(const gm_prologue *prologue, int64_t columns, const double *x) {
    statistics self = {0};
    for (int64_t i = 0; prologue->kind == GM_LAYERNORM && i < columns; i++) {
        self.mean += x[i] / (double)columns;
        self.mean_size += fabs(x[i]) / (double)columns;
    }
    double square = 0;
    for (int64_t i = 0; i < columns; i++)
        square += (x[i] - self.mean) * (x[i] - self.mean) / (double)columns;
    self.root = sqrt(square + prologue->eps);
    return self;
}

static double normalized(const statistics *self, double x) {
    return (x - self->mean) / self->root;
}

static double normalized_size(const statistics *self, double x) {
    return (fabs(x - self->mean) + self->mean_size) / self->root;
}

static void norm(const gm_prologue *prologue, int64_t columns, const gm_prologue_row *row) {
    const statistics found = statistics_of(prologue, columns, row->x);
    for (int64_t i = 0; i < columns; i++) {
        const double weight = prologue->weight ? row->weight[i] : 1;
        const double bias = prologue->bias ? row->bias[i] : 0;
        put(row, i, normalized(&found, row->x[i]) * weight + bias,
            normalized_size(&found, row->x[i]) * fabs(weight) + fabs(bias));
    }
}

/* What reaches the normalized value. */
static double incoming(const gm_prologue *prologue, const gm_prologue_row *row, int64_t i) {
    return row->dy[i] * (prologue->weight ? row->weight[i] : 1);
}

/* Each x acts on y directly, through the mean, and through the root. */
static void norm_backward(const gm_prologue *prologue, int64_t columns,
                          const gm_prologue_row *row) {
    const statistics found = statistics_of(prologue, columns, row->x);
    double by_mean = 0;
    double by_mean_size = 0;
    double by_root = 0;
    double by_root_size = 0;
    for (int64_t i = 0; i < columns; i++) {
        const double share = incoming(prologue, row, i) / (double)columns;
        by_mean += prologue->kind == GM_LAYERNORM ? share : 0;
        by_mean_size += prologue->kind == GM_LAYERNORM ? fabs(share) : 0;
        by_root += share * normalized(&found, row->x[i]);
        by_root_size += fabs(share) * normalized_size(&found, row->x[i]);
    }
    for (int64_t i = 0; i < columns; i++) {
        const double value = normalized(&found, row->x[i]);
        const double size = normalized_size(&found, row->x[i]);
        const double direct = incoming(prologue, row, i);
        const double residual = prologue->residual ? row->residual[i] : 0;
        put(row, i, (direct - by_mean - value * by_root) / found.root + residual,
            (fabs(direct) + by_mean_size + size * by_root_size) / found.root + fabs(residual));
        if (prologue->weight)
            row->dweight[i] += row->dy[i] * value;
        if (prologue->weight && row->dweight_size)
            row->dweight_size[i] += fabs(row->dy[i]) * size;
    }
}

void gm_reference_prologue(const gm_prologue *prologue, int64_t columns,
                           const gm_prologue_row *row) {
    if (prologue->kind == GM_SWIGLU)
        swiglu(prologue, columns, row);
    else
        (prologue->backward ? norm_backward : norm)(prologue, columns, row);
}
