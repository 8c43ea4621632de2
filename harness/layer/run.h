/* One side of a layer on the device: its program, with memory and kernels. The device must have
 * been entered. */
#ifndef GM_LAYER_RUN_H
#define GM_LAYER_RUN_H

#include "gen/roofline/program.h"
#include "harness/layer/auxiliary.h"
#include "harness/testbed.h"

/* A call, ready to launch. */
typedef struct gm_layer_node {
    const gm_call *call;
    gm_trial trial; /* a view of the run's memory, with no data on the host */
    gemmill_plan *plan;
    gm_matmul matmul;
    const gm_module *auxiliary;
} gm_layer_node;

/* Starts zeroed, but for its program and copies. Must not move once open. */
typedef struct gm_layer_run {
    gm_program program;
    int copies; /* of the program's memory, through which steps rotate */
    gemmill_context *context;
    uint64_t memory;
    gm_auxiliary auxiliary;
    gm_layer_node nodes[GM_MAX_CALLS];
} gm_layer_run;

/* Writes the first `rows` rows of an input: to `codes` in bf16 with the matrix's stride, and to
 * `values` as dense doubles. Either may be NULL. */
void gm_input_fill(const gm_layer *layer, gm_port port, const gm_layer_matrix *matrix, int64_t rows,
                   uint16_t *codes, double *values);

/* Plans the calls, and uploads the inputs. Close it whatever the outcome. */
gemmill_status gm_layer_run_open(gm_layer_run *run, const gm_testbed *testbed,
                                 const gm_layer *layer, gemmill_error *error);
void gm_layer_run_close(gm_layer_run *run);

/* Makes every call, those ahead of time too, on poisoned results, and waits for them. That is in
 * the first copy, and the others are then made the same. */
gemmill_status gm_layer_run_once(const gm_layer_run *run, gemmill_error *error);

/* One step, of a gm_layer_run that has run once. */
gm_enqueue gm_layer_step_enqueue;

/* Times each kernel of a call on its own, as bench would, on copies of what the last step left. */
gemmill_status gm_layer_node_time(gm_layer_node *node, double seconds[GM_MAX_STEPS],
                                  bool *disturbed, gemmill_error *error);

#endif
