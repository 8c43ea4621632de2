#include "runtime/dispatch.h"

#include <stdlib.h>

#include "gen/core/operation.h"

/* An entry is checked only when it is needed, so one that others replace gives no warning. */
typedef struct offer {
    gm_selection selection;
    enum { UNCHECKED, USABLE, UNUSABLE } state;
} offer;

/* The state of a walk up the problem's M. */
typedef struct walk {
    gm_dispatch *dispatch;
    const gm_selector *selector;
    const gm_problem *problem;
    offer *offers; /* the entries that hold some of the range, best first */
    size_t offer_count;
    gm_band_cover band; /* the last that was needed; at first it has no parts */
} walk;

static gemmill_status list_offers(walk *self, gemmill_error *error) {
    const gm_tuning *table = self->selector->tuning;
    const char *gpu = self->selector->gpu->name;
    for (const gm_tuning_entry *entry = NULL;
         table && (entry = gm_tuning_find_overlapping(table, gpu, self->problem, entry));) {
        offer *offers = reallocarray(self->offers, self->offer_count + 1, sizeof *offers);
        if (!offers)
            return gm_no_memory(error);
        self->offers = offers;
        offers[self->offer_count++] = (offer){.selection.entry = entry};
    }
    return GEMMILL_OK;
}

/* A GEMM's source depends on the top of its range, so it takes the range that it was timed on. */
static bool is_usable(const walk *self, offer *each) {
    if (each->state == UNCHECKED) {
        const gm_tuning_entry *entry = each->selection.entry;
        gm_problem timed = *self->problem;
        if (timed.operation->varies_with_m && timed.shape.axis[GM_M].ranged)
            timed.shape.axis[GM_M] = entry->m;
        each->state =
            gm_select_entry(self->selector, entry, &timed, &each->selection) ? USABLE : UNUSABLE;
    }
    return each->state == USABLE;
}

/* The best entry that holds the start of `m`, or NULL. Cuts `m` where that may change. */
static const gm_selection *tuned_at(const walk *self, gm_extent *m) {
    for (size_t i = 0; i < self->offer_count; i++) {
        offer *each = &self->offers[i];
        const gm_extent held = each->selection.entry->m;
        if (held.low > m->low) {
            m->high = gm_min(m->high, held.low - 1);
        } else if (held.high >= m->low && is_usable(self, each)) {
            m->high = gm_min(m->high, held.high);
            return &each->selection;
        }
    }
    return NULL;
}

static gemmill_status cover_band(walk *self, int64_t m, gemmill_error *error) {
    gm_band_cover *band = &self->band;
    if (band->part_count > 0 && m <= band->parts[band->part_count - 1].m.high)
        return GEMMILL_OK;
    return gm_cover_band(self->problem, m, self->selector->gpu, self->selector->pins, band, error);
}

/* Finds or adds a kernel with that source. One that is found has its range widened. */
static gemmill_status add_kernel(gm_dispatch *dispatch, const gm_kernel *kernel, int *index,
                                 gemmill_error *error) {
    uint64_t variant;
    GM_TRY(gm_kernel_variant(kernel, &variant, error));
    for (*index = 0; *index < dispatch->kernel_count; ++*index) {
        gm_kernel *known = &dispatch->kernels[*index];
        if (dispatch->variants[*index] != variant ||
            !gm_config_equal(&known->config, &kernel->config))
            continue;
        gm_extent *m = &known->problem.shape.axis[GM_M];
        m->low = gm_min(m->low, kernel->problem.shape.axis[GM_M].low);
        m->high = gm_max(m->high, kernel->problem.shape.axis[GM_M].high);
        return GEMMILL_OK;
    }
    const size_t count = (size_t)dispatch->kernel_count + 1;
    gm_kernel *kernels = reallocarray(dispatch->kernels, count, sizeof *kernels);
    dispatch->kernels = kernels ? kernels : dispatch->kernels;
    uint64_t *variants = reallocarray(dispatch->variants, count, sizeof *variants);
    dispatch->variants = variants ? variants : dispatch->variants;
    if (!kernels || !variants)
        return gm_no_memory(error);
    kernels[*index] = *kernel;
    variants[*index] = variant;
    dispatch->kernel_count++;
    return GEMMILL_OK;
}

static gemmill_status add_part(gm_dispatch *dispatch, gm_dispatch_part part, gemmill_error *error) {
    gm_dispatch_part *last =
        dispatch->part_count > 0 ? &dispatch->parts[dispatch->part_count - 1] : NULL;
    if (last && last->kernel == part.kernel && last->fallback == part.fallback &&
        last->entry == part.entry) {
        last->m.high = part.m.high;
        return GEMMILL_OK;
    }
    gm_dispatch_part *parts =
        reallocarray(dispatch->parts, (size_t)dispatch->part_count + 1, sizeof *parts);
    if (!parts)
        return gm_no_memory(error);
    dispatch->parts = parts;
    parts[dispatch->part_count++] = part;
    return GEMMILL_OK;
}

/* What a launch with no workspace would take if there were no table. Cuts the part where that
 * changes. */
static gemmill_status add_fallback(walk *self, gm_dispatch_part *part, gemmill_error *error) {
    const gemmill_status status = cover_band(self, part->m.low, error);
    if (status != GEMMILL_OK) /* the pins may suit the entry's family alone */
        return status == GEMMILL_INVALID ? GEMMILL_OK : status;
    const gm_band_cover *band = &self->band;
    const gm_band_part *untuned = gm_band_part_for(band, part->m.low);
    const bool needs_none = gm_kernel_workspace_parts(&band->kernels[untuned->kernel]) == 0;
    const int fallback = needs_none ? untuned->kernel : band->fallback;
    part->m.high = gm_min(part->m.high, untuned->m.high);
    return fallback == GM_NO_KERNEL
               ? GEMMILL_OK
               : add_kernel(self->dispatch, &band->kernels[fallback], &part->fallback, error);
}

/* Adds the part that begins at `low`, or lengthens the last. */
static gemmill_status step(walk *self, int64_t low, gemmill_error *error) {
    gm_dispatch_part part = {.m = self->problem->shape.axis[GM_M], .fallback = GM_NO_KERNEL};
    part.m.low = low;
    const gm_selection *tuned = tuned_at(self, &part.m);
    gm_selection selection;
    if (tuned) {
        selection = *tuned;
    } else {
        GM_TRY(cover_band(self, low, error));
        const gm_band_part *untuned = gm_band_part_for(&self->band, low);
        part.m.high = gm_min(part.m.high, untuned->m.high);
        selection = gm_untuned_selection(self->selector, &self->band.kernels[untuned->kernel]);
    }
    part.chooser = selection.chooser;
    part.entry = selection.entry;
    GM_TRY(add_kernel(self->dispatch, &selection.kernel, &part.kernel, error));
    if (gm_kernel_workspace_parts(&selection.kernel) > 0)
        GM_TRY(add_fallback(self, &part, error));
    return add_part(self->dispatch, part, error);
}

gemmill_status gm_dispatch_select(gm_dispatch *dispatch, const gm_selector *selector,
                                  const gm_problem *problem, gemmill_error *error) {
    *dispatch = (gm_dispatch){0};
    walk self = {.dispatch = dispatch, .selector = selector, .problem = problem};
    const gm_extent m = problem->shape.axis[GM_M];
    gemmill_status status = list_offers(&self, error);
    for (int64_t low = m.low; status == GEMMILL_OK && low <= m.high;) {
        status = step(&self, low, error);
        if (status == GEMMILL_OK)
            low = dispatch->parts[dispatch->part_count - 1].m.high + 1;
    }
    free(self.offers);
    return status;
}

gm_selection gm_dispatch_selection(const gm_dispatch *dispatch, const gm_dispatch_part *part) {
    return (gm_selection){dispatch->kernels[part->kernel], part->chooser, part->entry};
}

void gm_dispatch_free(gm_dispatch *dispatch) {
    free(dispatch->kernels);
    free(dispatch->variants);
    free(dispatch->parts);
    *dispatch = (gm_dispatch){0};
}
