/* gemmill configs: the cost model's ranking. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/explore/facts.h"
#include "cli/commands/explore/plot.h"
#include "cli/job.h"
#include "gen/core/bound.h"
#include "gen/families.h"
#include "gen/gemm/lowering.h"
#include "runtime/dispatch.h"

static const gm_column columns[] = {
    GM_LEADING_COLUMNS,
    {.key = "predicted_us", .heading = "predicted us", .width = 12, .decimals = 1},
    {.key = "waves", .heading = "waves", .width = 6, .decimals = 2},
    GM_FACT_COLUMNS,
    GM_TRAILING_COLUMNS,
};

static gemmill_status list(gm_job *job, const gm_problem *problem, void *user,
                           gemmill_error *error) {
    (void)user;
    const gm_request *request = job->request;
    /* Bare lines, so that each can go straight to --config. */
    const bool bare = request->style == GM_TABLE && !request->from_list;
    gm_ranking ranking;
    GM_TRY(gm_rank(problem, &request->gpu, &request->pins, &ranking, error));
    for (const gm_candidate *each = ranking.items; each < ranking.items + ranking.count; each++) {
        if (bare)
            puts(gm_config_text(&each->config).text);
        if (bare && !request->plot)
            continue;
        json_t *row = gm_job_row(job, &problem->shape, &each->config);
        gm_row_layout(row, &(gm_kernel){*problem, request->gpu, each->config},
                      gm_shape_largest(&problem->shape));
        gm_row_real(row, "predicted_us", each->microseconds);
        if (bare) {
            gm_plot_rows_add(request->rows, row);
            json_decref(row);
        } else {
            gm_report_row(&job->report, row);
        }
    }
    free(ranking.items);
    return GEMMILL_OK;
}

static void add_chooser(const gm_request *request, const gm_selection *selection,
                        const gm_ranking *ranking, gm_text *text) {
    const gm_tuning_entry *entry = selection->entry;
    if (entry)
        gm_text_printf(
            text, "It was the fastest when tuned for M=%s, at %.1f us: see line %d of %s.\n",
            gm_extent_text(entry->m).text, entry->microseconds, entry->line, request->tuning->path);
    else if (selection->chooser == GM_PINNED)
        gm_text_printf(text, "It is valid, and --config leaves nothing to choose.\n");
    else if (gm_config_equal(&ranking->items->config, &selection->kernel.config))
        gm_text_printf(text, "The cost model predicts it to be the fastest of %zu configs%s.\n",
                       ranking->count, request->config ? " that agree with --config" : "");
    else
        gm_text_printf(text, "It is one of the few that the cost model picks for its band of M.\n");
}

static void add_work(const gm_kernel *kernel, gm_text *text) {
    const gm_size size = gm_shape_largest(&kernel->problem.shape);
    const gm_shape shape = gm_shape_of(size);
    const gm_facts facts = gm_facts_of(kernel, size);
    const gm_roofline roofline = gm_roofline_of(&kernel->problem, size, &kernel->gpu);
    const double reading = roofline.bytes / (1e12 * kernel->gpu.terabytes_per_second);
    gm_text_printf(
        text, "At %s it is predicted to take %.1f us. The %s's %s allows no less than %.1f.\n",
        gm_shape_text(&shape).text, gm_predicted_microseconds(kernel, size), kernel->gpu.name,
        reading >= 0.999 * roofline.seconds ? "memory" : "arithmetic", 1e6 * roofline.seconds);
    if (facts.work_tiles > 0)
        gm_text_printf(text,
                       "There are %" PRId64 " work tiles and room for %" PRId64 " at once: %.2f "
                       "waves, which leave %.0f%% of that room idle.\n",
                       facts.work_tiles, facts.resident, facts.waves,
                       100 * (1 - facts.waves / ceil(facts.waves)));
    gm_text_printf(
        text,
        "A work tile takes %d block%s of %d threads, with %d of the %d KiB of shared memory.\n",
        facts.step.cluster_blocks, facts.step.cluster_blocks > 1 ? "s" : "", facts.step.threads,
        (int)gm_ceil_div(facts.step.shared_bytes, 1024), kernel->gpu.shared_kib);
}

static void add_alternatives(const gm_kernel *kernel, const gm_ranking *ranking, gm_text *text) {
    gm_value chosen[GM_CONFIG_KEYS];
    gm_config_values(&kernel->config, chosen);
    const char *heading = "With another value for each key, the best guesses are:\n";
    for (int key = GM_KEY_FAMILY + 1; key < GM_CONFIG_KEYS; key++) {
        for (size_t i = 0; i < ranking->count && *chosen[key].text; i++) {
            const gm_candidate *other = &ranking->items[i];
            gm_value values[GM_CONFIG_KEYS];
            gm_config_values(&other->config, values);
            if (strcmp(values[key].text, chosen[key].text) == 0)
                continue;
            gm_text_printf(text, "%s  %-9s %+6.1f%%  %s\n", heading, gm_config_keys[key],
                           100 * (other->microseconds / ranking->items->microseconds - 1),
                           gm_config_text(&other->config).text);
            heading = "";
            break;
        }
    }
}

/* The families that would have been preferred, had they taken this problem. */
static void add_families(const gm_kernel *kernel, gm_text *text) {
    for (const gm_family *const *each = gm_families; *each != kernel->config.family; each++) {
        gemmill_error reason;
        if (gm_family_serves(*each, kernel->problem.operation) &&
            gm_family_accepts(*each, &kernel->problem, &kernel->gpu, &reason) != GEMMILL_OK)
            gm_text_printf(text, "The %s family is ruled out: %s.\n", (*each)->name,
                           reason.message);
    }
}

/* Appends a few lines: who chose, how the work is spread, and what each other choice would cost. */
static gemmill_status add_reasons(const gm_request *request, const gm_selection *selection,
                                  gm_text *text, gemmill_error *error) {
    const gm_kernel *kernel = &selection->kernel;
    gm_ranking ranking;
    GM_TRY(gm_rank(&kernel->problem, &kernel->gpu, &request->pins, &ranking, error));
    add_chooser(request, selection, &ranking, text);
    add_families(kernel, text);
    add_work(kernel, text);
    const bool is_first = gm_config_equal(&ranking.items->config, &kernel->config);
    if (is_first && !selection->entry)
        add_alternatives(kernel, &ranking, text);
    else if (!is_first)
        gm_text_printf(text, "%s cost model would pick %s.\n",
                       selection->entry ? "The" : "For this interval alone, the",
                       gm_config_text(&ranking.items->config).text);
    free(ranking.items);
    return gm_text_status(text, error);
}

static gemmill_status explain(gm_job *job, const gm_problem *problem, void *user,
                              gemmill_error *error) {
    (void)user;
    const gm_selector selector = gm_request_selector(job->request);
    gm_dispatch dispatch;
    gemmill_status status = gm_dispatch_select(&dispatch, &selector, problem, error);
    for (int i = 0; i < dispatch.part_count && status == GEMMILL_OK; i++) {
        const gm_dispatch_part *part = &dispatch.parts[i];
        gm_selection selection = gm_dispatch_selection(&dispatch, part);
        selection.kernel.problem.shape.axis[GM_M] = part->m;
        const gm_kernel *kernel = &selection.kernel;
        gm_text why = {0};
        status = add_reasons(job->request, &selection, &why, error);
        if (status == GEMMILL_OK && part->fallback != GM_NO_KERNEL) {
            gm_text_printf(&why, "It needs a workspace. A launch that gives none takes %s.\n",
                           gm_config_text(&dispatch.kernels[part->fallback].config).text);
            status = gm_text_status(&why, error);
        }
        if (status == GEMMILL_OK && job->request->style == GM_TABLE) {
            printf("%s: %s\n%s\n", gm_shape_text(&kernel->problem.shape).text,
                   gm_config_text(&kernel->config).text, why.data);
        } else if (status == GEMMILL_OK) {
            json_t *row = gm_job_row(job, &kernel->problem.shape, &kernel->config);
            gm_row_facts(row, kernel, gm_shape_largest(&kernel->problem.shape));
            gm_row_text(row, "chosen_by", gm_chooser_names[part->chooser]);
            gm_row_text(row, "message", why.data);
            gm_report_row(&job->report, row);
        }
        gm_text_free(&why);
    }
    gm_dispatch_free(&dispatch);
    return status;
}

gemmill_status gm_run_configs(const gm_request *request) {
    return gm_job_run(request, columns, request->explain ? explain : list, NULL);
}
