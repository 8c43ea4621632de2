#include "harness/check.h"

#include "gen/operations.h"
#include "harness/loose_module.h"
#include "harness/operations.h"
#include "harness/out_format.h"

static gemmill_status run_and_verify(const gemmill_plan *plan, gm_trial *trial,
                                     const gm_cublaslt *peer, gm_check *check,
                                     gemmill_error *error) {
    *check = (gm_check){.peer_error = -1};
    gm_plan_run run = {plan, trial};
    GM_TRY(gm_trial_run(trial, gm_plan_run_enqueue, &run, error));
    gm_verify *verify = gm_harness_row_of(&plan->problem)->verify;
    return verify ? verify(plan, trial, peer, check, error)
                  : gm_verify_bits(&trial->dataset, check, error);
}

gemmill_status gm_check_trial(const gemmill_plan *plan, gm_trial *trial, const gm_cublaslt *peer,
                              gm_check *check, gemmill_error *error) {
    const gemmill_status status = run_and_verify(plan, trial, peer, check, error);
    return gm_has_routing(&plan->problem)
               ? gm_about(status, error, "with %s", gm_routing_names[trial->dataset.routing])
               : status;
}

gemmill_status gm_check_routings(const gemmill_plan *plan, gm_trial *trial, gm_check *check,
                                 gemmill_error *error) {
    if (!gm_has_routing(&plan->problem))
        return GEMMILL_OK;
    const gm_routing passed = trial->dataset.routing;
    for (gm_routing routing = GM_RAGGED_ROUTING; routing < GM_ROUTINGS; routing++) {
        if (routing == passed)
            continue;
        GM_TRY(gm_trial_route(trial, routing, error));
        GM_TRY(gm_check_trial(plan, trial, NULL, check, error));
    }
    return GEMMILL_OK;
}

gemmill_status gm_check_trial_fully(const gemmill_plan *plan, gm_trial *trial,
                                    const gm_cublaslt *peer, gm_check *check,
                                    gemmill_error *error) {
    GM_TRY(gm_check_trial(plan, trial, peer, check, error));
    return plan->problem.fusion.out_format ? gm_check_against_twin(plan, trial, check, error)
                                           : GEMMILL_OK;
}

gemmill_status gm_check_plan(const gemmill_plan *plan, gm_size size, const gm_cublaslt *peer,
                             gm_trial *kept, gm_check *check, gemmill_error *error) {
    *check = (gm_check){.peer_error = -1};
    gm_trial trial;
    GM_TRY(gm_trial_open(&trial, plan->context, &plan->problem, size, GM_EXACT_DATA, false, error));
    gemmill_status status = gm_check_trial_fully(plan, &trial, NULL, check, error);
    if (status == GEMMILL_OK)
        status = gm_check_routings(plan, &trial, check, error);
    gm_trial_close(&trial);
    GM_TRY(status);

    GM_TRY(gm_trial_open(&trial, plan->context, &plan->problem, size, GM_RANDOM_DATA, kept != NULL,
                         error));
    status = gm_check_trial_fully(plan, &trial, peer, check, error);
    if (status == GEMMILL_OK && kept)
        *kept = trial;
    else
        gm_trial_close(&trial);
    return status;
}

gemmill_status gm_check_source(gemmill_context *context, const gm_kernel *kernel,
                               const char *source, gm_size size, gm_check *check,
                               gemmill_error *error) {
    *check = (gm_check){.peer_error = -1};
    gm_module module = {.config = kernel->config, .config_text = gm_config_text(&kernel->config)};
    GM_TRY(gm_kernel_launch(kernel, &module.launch, error));
    GM_TRY(gm_loose_module_load(&module, context, source, error));
    gm_plan_part part;
    const gemmill_plan plan = gm_plan_of_module(context, kernel, &module, &part);
    gemmill_status status = GEMMILL_OK;
    for (gm_data_kind kind = GM_EXACT_DATA; kind <= GM_RANDOM_DATA && status == GEMMILL_OK;
         kind++) {
        gm_trial trial;
        status = gm_trial_open(&trial, context, &plan.problem, size, kind, false, error);
        if (status != GEMMILL_OK)
            break;
        status = gm_check_trial(&plan, &trial, NULL, check, error);
        if (status == GEMMILL_OK && kind == GM_EXACT_DATA)
            status = gm_check_routings(&plan, &trial, check, error);
        gm_trial_close(&trial);
    }
    gm_loose_module_unload(&module, context);
    return status;
}
