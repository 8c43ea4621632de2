#include "cli/commands/tune/task.h"

#include <stdlib.h>
#include <string.h>

#include "harness/tune/table.h"

/* The best config is nearly always among this many of the cost model's first guesses. */
enum { USUAL_CANDIDATES = 64 };

/* Shards take tasks in turn, so that a task's times all come from one GPU. Only where there are
 * more shards than tasks do several share a task, each with a part of its configs. */
static bool is_ours(const gm_task_list *list, size_t position) {
    const gm_work_shard shard = list->request->shard;
    return list->total >= shard.count ? position % shard.count == shard.index
                                      : shard.index % list->total == position;
}

static gm_work_shard part_of_task(const gm_task_list *list) {
    const gm_work_shard shard = list->request->shard;
    if (list->total >= shard.count)
        return (gm_work_shard){0, 1};
    const size_t first = shard.index % list->total;
    return (gm_work_shard){shard.index / list->total, (shard.count - first - 1) / list->total + 1};
}

static gemmill_status add_interval(gm_task_list *list, gm_interval interval, gemmill_error *error) {
    gm_interval *intervals = reallocarray(list->intervals, list->total + 1, sizeof *intervals);
    if (!intervals)
        return gm_no_memory(error);
    list->intervals = intervals;
    intervals[list->total++] = interval;
    return GEMMILL_OK;
}

/* A shape that has no kernel is one task, which will be refused. */
static gemmill_status add_shape(gm_task_list *list, const gm_named_shape *item,
                                gemmill_error *error) {
    gm_problem problem;
    if (gm_request_item_problem(list->request, item, &item->shape, &problem, NULL) != GEMMILL_OK)
        return add_interval(list, (gm_interval){item, item->shape.axis[GM_M], .share = 1}, error);
    const size_t first = list->total;
    for (gm_extent rest = item->shape.axis[GM_M]; rest.low <= rest.high;) {
        gm_band_cover band;
        const gemmill_status status =
            gm_cover_band(&problem, rest.low, &list->request->gpu, &(gm_pins){0}, &band, error);
        if (status == GEMMILL_INVALID)
            return add_interval(list, (gm_interval){item, rest, .share = 1}, error);
        GM_TRY(status);
        for (const gm_band_part *part = gm_band_part_for(&band, rest.low);
             part < band.parts + band.part_count && rest.low <= rest.high; part++) {
            const gm_extent m = {rest.low, gm_min(rest.high, part->m.high), rest.ranged};
            GM_TRY(add_interval(list, (gm_interval){item, m, band.kernels[part->kernel].config, 1},
                                error));
            rest.low = m.high + 1;
        }
    }
    for (size_t i = first; i < list->total; i++)
        list->intervals[i].share = 1 / (double)(list->total - first);
    return GEMMILL_OK;
}

gemmill_status gm_task_list_open(gm_task_list *list, const gm_request *request,
                                 gemmill_error *error) {
    *list = (gm_task_list){.request = request};
    for (size_t i = 0; i < request->shapes.count; i++)
        GM_TRY(add_shape(list, &request->shapes.items[i], error));
    for (size_t position = 0; position < list->total; position++)
        list->count += is_ours(list, position);
    return GEMMILL_OK;
}

void gm_task_list_free(gm_task_list *list) {
    free(list->intervals);
    *list = (gm_task_list){0};
}

static gm_label scope_of(const gm_request *request, gm_work_shard part) {
    gm_label scope = {""};
    for (const char *at = request->config ? request->config : ""; *at; at++)
        if (*at > ' ')
            gm_append(scope.text, sizeof scope.text, "%c", *at);
    if (!*scope.text)
        gm_append(scope.text, sizeof scope.text, "all");
    if (part.count > 1)
        gm_append(scope.text, sizeof scope.text, "@%zu/%zu", part.index + 1, part.count);
    return scope;
}

/* The entry of just that interval, if it is the one that serves it. */
static const gm_tuning_entry *own_entry(const gm_request *request, const gm_problem *problem) {
    const gm_tuning_entry *entry =
        gm_tuning_find(request->tuning, request->gpu.name, problem, NULL);
    const gm_extent m = problem->shape.axis[GM_M];
    return entry && entry->m.low == m.low && entry->m.high == m.high && entry->m.ranged == m.ranged
               ? entry
               : NULL;
}

/* Whether an earlier run of the task's search has reached that interval of its shape. */
static bool was_reached(const gm_request *request, const gm_task *task, gm_extent m) {
    gm_problem problem = task->problem;
    problem.shape.axis[GM_M] = m;
    const gm_tuning_entry *entry = own_entry(request, &problem);
    return entry && entry->templates_hash == task->tuner.pool->builder.templates.hash &&
           gm_table_searched(entry, task->scope.text) > 0;
}

/* A budget goes to every interval of a shape once, before it goes deeper in any. */
static bool must_wait(const gm_task_list *list, const gm_task *task) {
    const gm_request *request = list->request;
    if (request->budget == 0 || !task->incumbent.entry ||
        !was_reached(request, task, task->problem.shape.axis[GM_M]))
        return false;
    for (size_t i = 0; i < list->total; i++)
        if (list->intervals[i].item == task->item && is_ours(list, i) &&
            !was_reached(request, task, list->intervals[i].m))
            return true;
    return false;
}

/* A search resumes only if the table still holds its winner, timed with today's templates. */
static size_t consult_table(const gm_request *request, uint64_t templates_hash, gm_task *task) {
    const gm_tuning_entry *entry = own_entry(request, &task->problem);
    if (!entry)
        return 0;
    gm_append(task->in_table.text, sizeof task->in_table.text, "%s", entry->config);
    if (entry != task->incumbent.entry || entry->templates_hash != templates_hash ||
        !gm_pins_allow(&request->pins, &task->incumbent.kernel.config))
        return 0;
    return (size_t)gm_table_searched(entry, task->scope.text);
}

static gemmill_status open_task(const gm_task_list *list, const gm_config *untuned, gm_task *task,
                                gemmill_error *error) {
    const gm_request *request = list->request;
    const gm_pins none = {0};
    gm_selector plans = gm_request_selector(request);
    plans.pins = &none;
    GM_TRY(gm_rank(&task->problem, &request->gpu, &request->pins, &task->ranking, error));
    const gm_config *pick = untuned->family && gm_pins_allow(&request->pins, untuned)
                                ? untuned
                                : &task->ranking.items[0].config;
    if (!gm_select_tuned(&plans, &task->problem, &task->incumbent))
        task->incumbent = gm_untuned_selection(
            &plans, &(gm_kernel){task->problem, request->gpu, untuned->family ? *untuned : *pick});
    const gm_extent *axes = task->problem.shape.axis;
    task->state = GM_NOTHING_TO_TIME;
    if (axes[GM_M].high == 0 || axes[GM_N].high == 0)
        return GEMMILL_OK;

    const gm_work_shard part = part_of_task(list);
    task->scope = scope_of(request, part);
    task->resumed_at = consult_table(request, task->tuner.pool->builder.templates.hash, task);
    if (must_wait(list, task)) {
        task->state = GM_TUNED_ALREADY;
        return GEMMILL_OK;
    }
    size_t depth = task->ranking.count;
    if (!request->exhaustive && request->budget == 0 && depth > USUAL_CANDIDATES * part.count)
        depth = USUAL_CANDIDATES * part.count;
    task->candidates = calloc(depth, sizeof *task->candidates);
    if (!task->candidates)
        return gm_no_memory(error);
    for (size_t i = part.index; i < depth; i += part.count)
        if (i / part.count >= task->resumed_at)
            task->candidates[task->candidate_count++] = task->ranking.items[i].config;
    if (task->candidate_count == 0) {
        task->state = task->resumed_at > 0 ? GM_TUNED_ALREADY : GM_NOTHING_TO_TIME;
        return GEMMILL_OK;
    }
    task->state = GM_TO_SEARCH;
    const gm_config *incumbent = &task->incumbent.kernel.config;
    return gm_tuner_open(&task->tuner, &(gm_kernel){task->problem, request->gpu, *pick}, incumbent,
                         gm_pins_allow(&request->pins, incumbent), task->candidates,
                         task->candidate_count, error);
}

bool gm_task_next(gm_task_list *list, const gm_tuner *tools, gm_task *task) {
    const gm_request *request = list->request;
    while (list->position < list->total) {
        const gm_interval *interval = &list->intervals[list->position];
        if (!is_ours(list, list->position++))
            continue;
        *task = (gm_task){.item = interval->item, .share = interval->share, .tuner = *tools};
        gm_shape shape = interval->item->shape;
        shape.axis[GM_M] = interval->m;
        const bool valid = gm_request_item_problem(request, interval->item, &shape, &task->problem,
                                                   &task->error) == GEMMILL_OK;
        if (interval->item == list->spent)
            task->state = GM_OUT_OF_TIME;
        else if (!valid || open_task(list, &interval->untuned, task, &task->error) != GEMMILL_OK)
            task->state = GM_REFUSED;
        return true;
    }
    return false;
}

/* The tuner lists the candidates in their order, after the baselines and without them. */
static size_t candidates_tried(const gm_task *task) {
    const gm_tuner *tuner = &task->tuner;
    if (tuner->next == tuner->batch.count)
        return task->candidate_count;
    size_t count = 0;
    while (
        !gm_config_equal(&task->candidates[count], &tuner->batch.builds[tuner->next].kernel.config))
        count++;
    return count;
}

gemmill_status gm_task_store(gm_task *task, size_t winner, const char *path, gemmill_error *error) {
    const gm_tuner *tuner = &task->tuner;
    const size_t incumbent = tuner->baselines[GM_INCUMBENT];
    const double to_beat = tuner->standings[incumbent].final;
    task->stored = to_beat > 0 && to_beat < tuner->standings[winner].final ? incumbent : winner;
    const gm_build *build = &tuner->batch.builds[task->stored];
    gm_builder *builder = &tuner->pool->builder;
    const gm_label problem = gm_tuning_problem(&task->problem);
    const gm_label config = gm_config_text(&build->kernel.config);
    char searched[sizeof task->scope + 32] = "";
    gm_append(searched, sizeof searched, "%s:%zu", task->scope.text,
              task->resumed_at + candidates_tried(task));
    const gm_tuning_entry entry = {.gpu = build->kernel.gpu.name,
                                   .problem = problem.text,
                                   .m = task->problem.shape.axis[GM_M],
                                   .config = config.text,
                                   .microseconds = 1e6 * tuner->standings[task->stored].final,
                                   .templates_hash = builder->templates.hash,
                                   .searched = searched};
    /* If the cache cannot be written, the plan that misses it will say so. */
    gm_cache_write(&builder->cache, &build->kernel, &build->binary);
    GM_TRY(gm_table_store(
        path, &(gm_table_change){&entry, 1, builder->templates.hash, task->in_table.text}, error));
    task->in_table = config;
    return GEMMILL_OK;
}

void gm_task_close(gm_task *task) {
    gm_tuner_close(&task->tuner);
    free(task->ranking.items);
    free(task->candidates);
    *task = (gm_task){0};
}
