#include "gen/cover.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "gen/core/operation.h"

/* A kernel joins a pool only if it is this much faster on some cell. */
static const double worth_a_kernel = 1.015;
/* A cell leaves its neighbour's kernel only for one that is this much faster. */
static const double worth_a_part = 1.01;

typedef struct candidate {
    gm_config config;
    bool needs_workspace;
    double ratios[]; /* for each cell, ascending: its time, and at last that over the best's */
} candidate;

/* Every config of one band's search. */
typedef struct field {
    const gm_problem *problem;
    gm_extent cells[GM_MAX_BAND_CELLS];
    int cell_count;
    char *candidates;
    size_t count, capacity;
    bool failed;
} field;

static size_t candidate_bytes(const field *self) {
    return sizeof(candidate) + (size_t)self->cell_count * sizeof(double);
}

static candidate *candidate_at(const field *self, size_t index) {
    return (candidate *)(self->candidates + index * candidate_bytes(self));
}

static void list_cells(field *self) {
    const gm_extent band = self->problem->shape.axis[GM_M];
    for (int64_t m = band.low; m <= band.high; m = self->cells[self->cell_count++].high + 1)
        self->cells[self->cell_count] =
            gm_has_cells(self->problem) ? gm_cell_of(self->problem, m) : band;
}

/* The samples are the cells' tops, largest first. A band of one cell goes by its mean. */
static void collect(const gm_config *config, const gm_prediction *prediction, void *user) {
    field *self = user;
    if (self->count == self->capacity) {
        const size_t capacity = 2 * self->capacity + 256;
        char *candidates = realloc(self->candidates, capacity * candidate_bytes(self));
        self->failed |= !candidates;
        if (!candidates)
            return;
        self->candidates = candidates;
        self->capacity = capacity;
    }
    candidate *added = candidate_at(self, self->count++);
    added->config = *config;
    added->needs_workspace = gm_workspace_parts(self->problem, config) > 0;
    for (int cell = 0; cell < self->cell_count; cell++)
        added->ratios[cell] = prediction->sample_count == self->cell_count
                                  ? prediction->samples[self->cell_count - 1 - cell]
                                  : prediction->mean;
}

static void divide_by_best(field *self) {
    for (int cell = 0; cell < self->cell_count; cell++) {
        double best = DBL_MAX;
        for (size_t i = 0; i < self->count; i++)
            best = gm_smaller(best, candidate_at(self, i)->ratios[cell]);
        for (size_t i = 0; i < self->count; i++)
            candidate_at(self, i)->ratios[cell] /= best;
    }
}

/* Cubed, so that one bad cell counts for more than many that are slightly slow. */
static double cost_of(double ratio) {
    return ratio * ratio * ratio;
}

/* The best so far. Ties are broken by the config, as in a ranking. */
typedef struct leader {
    const candidate *candidate;
    double cost;
} leader;

static void challenge(leader *self, const candidate *other, double cost) {
    if (!self->candidate || cost < self->cost ||
        (cost == self->cost && gm_config_compare(&other->config, &self->candidate->config) < 0))
        *self = (leader){other, cost};
}

typedef struct pool {
    const candidate *members[GM_MAX_BAND_KERNELS];
    int count;
} pool;

/* The candidate that does best in that place, beside the pool's other members. NULL if none gains
 * enough on them. */
static const candidate *best_for_place(const field *self, const pool *chosen, int place) {
    double others[GM_MAX_BAND_CELLS];
    for (int cell = 0; cell < self->cell_count; cell++) {
        others[cell] = DBL_MAX;
        for (int i = 0; i < chosen->count; i++)
            if (i != place)
                others[cell] = gm_smaller(others[cell], chosen->members[i]->ratios[cell]);
    }
    leader best = {0};
    for (size_t i = 0; i < self->count; i++) {
        const candidate *each = candidate_at(self, i);
        double cost = 0;
        bool gains = false;
        for (int cell = 0; cell < self->cell_count; cell++) {
            cost += cost_of(gm_smaller(others[cell], each->ratios[cell]));
            gains |= each->ratios[cell] * worth_a_kernel < others[cell];
        }
        if (gains)
            challenge(&best, each, cost);
    }
    return best.candidate;
}

/* Greedy. An early member was a compromise among cells that later ones now serve, so after each
 * addition the others are chosen again. */
static pool pick_pool(const field *self, int budget) {
    const candidate *first = best_for_place(self, &(pool){0}, 0);
    pool chosen = {{first ? first : candidate_at(self, 0)}, 1};
    while (chosen.count < budget) {
        const candidate *added = best_for_place(self, &chosen, chosen.count);
        if (!added)
            break;
        chosen.members[chosen.count++] = added;
        for (int place = 0; place < chosen.count; place++) {
            const candidate *better = best_for_place(self, &chosen, place);
            chosen.members[place] = better ? better : chosen.members[place];
        }
    }
    return chosen;
}

static void assign_cells(const field *self, const pool *chosen, const candidate **assigned) {
    for (int cell = 0; cell < self->cell_count; cell++) {
        leader fastest = {chosen->members[0], chosen->members[0]->ratios[cell]};
        for (int i = 1; i < chosen->count; i++)
            challenge(&fastest, chosen->members[i], chosen->members[i]->ratios[cell]);
        const bool stays =
            cell > 0 && assigned[cell - 1]->ratios[cell] <= worth_a_part * fastest.cost;
        assigned[cell] = stays ? assigned[cell - 1] : fastest.candidate;
    }
}

/* The best without a workspace, over the cells whose kernel needs one. NULL if there is no such
 * cell, or no such candidate. */
static const candidate *pick_fallback(const field *self, const candidate *const *assigned) {
    leader best = {0};
    for (size_t i = 0; i < self->count; i++) {
        const candidate *each = candidate_at(self, i);
        double cost = 0;
        for (int cell = 0; cell < self->cell_count; cell++)
            cost += assigned[cell]->needs_workspace ? cost_of(each->ratios[cell]) : 0;
        if (cost > 0 && !each->needs_workspace)
            challenge(&best, each, cost);
    }
    return best.candidate;
}

/* Finds or adds the config's kernel, and widens its range to take in the cell. */
static int kernel_for(gm_band_cover *cover, const gm_kernel *blank, const candidate *chosen,
                      gm_extent cell) {
    int index = 0;
    while (index < cover->kernel_count &&
           !gm_config_equal(&cover->kernels[index].config, &chosen->config))
        index++;
    gm_kernel *kernel = &cover->kernels[index];
    if (index == cover->kernel_count) {
        cover->kernel_count++;
        *kernel = (gm_kernel){blank->problem, blank->gpu, chosen->config};
        kernel->problem.shape.axis[GM_M] = cell;
    }
    kernel->problem.shape.axis[GM_M].high = cell.high;
    return index;
}

/* The cover with a pool of that size, which the fallback may come on top of. */
static void cover_with(const field *self, const gm_kernel *blank, int budget,
                       gm_band_cover *cover) {
    const pool chosen = pick_pool(self, budget);
    const candidate *assigned[GM_MAX_BAND_CELLS];
    assign_cells(self, &chosen, assigned);
    const candidate *fallback = pick_fallback(self, assigned);
    *cover = (gm_band_cover){.fallback = GM_NO_KERNEL};
    for (int cell = 0; cell < self->cell_count; cell++) {
        const gm_extent m = self->cells[cell];
        const int kernel = kernel_for(cover, blank, assigned[cell], m);
        if (cell > 0 && assigned[cell] == assigned[cell - 1])
            cover->parts[cover->part_count - 1].m.high = m.high;
        else
            cover->parts[cover->part_count++] = (gm_band_part){m, kernel};
        if (fallback && assigned[cell]->needs_workspace)
            cover->fallback = kernel_for(cover, blank, fallback, m);
    }
}

gemmill_status gm_cover_band(const gm_problem *problem, int64_t m, const gm_gpu *gpu,
                             const gm_pins *pins, gm_band_cover *cover, gemmill_error *error) {
    const gm_band band = gm_band_of(m);
    gm_kernel blank = {.problem = *problem, .gpu = *gpu};
    if (problem->operation->varies_with_m && problem->shape.axis[GM_M].ranged)
        blank.problem.shape.axis[GM_M] = band.m;
    const gm_problem aimed = gm_problem_on(&blank.problem, gpu);
    field self = {.problem = &aimed};
    list_cells(&self);
    gemmill_status status = gm_visit_configs(&aimed, gpu, pins, collect, &self, error);
    if (status == GEMMILL_OK && (self.failed || self.count == 0))
        status = gm_no_memory(error);
    if (status == GEMMILL_OK) {
        divide_by_best(&self);
        cover_with(&self, &blank, band.kernels, cover);
        if (cover->kernel_count > band.kernels)
            cover_with(&self, &blank, band.kernels - 1, cover);
    }
    free(self.candidates);
    return status;
}

const gm_band_part *gm_band_part_for(const gm_band_cover *cover, int64_t m) {
    const gm_band_part *part = cover->parts;
    while (m > part->m.high)
        part++;
    return part;
}
