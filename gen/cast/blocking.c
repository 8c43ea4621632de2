/* The family that moves scales into and out of the blocked layout. It has one config. */
#include "gen/cast/family.h"
#include "gen/cast/problem.h"

static const char kernel_name[] = "gemmill_blocking";

static void compose(const gm_kernel *kernel, const gm_launch *launch, gm_composition *composition) {
    (void)launch;
    gm_use_target(composition, &kernel->gpu, &gm_elements[GM_FP32]);
    gm_define_number(composition, "INVERSE", kernel->problem.operation == &gm_from_blocked_op);
    gm_define_text(composition, "KERNEL", kernel_name);
    GM_USE(composition, "prelude/params", "cast/blocking");
}

static void describe_launch(const gm_kernel *kernel, gm_launch *launch) {
    gm_launch_add(launch, (gm_step){.kernel = kernel_name,
                                    .threads = GM_SCALE_TILE_ROWS,
                                    .cluster_blocks = 1,
                                    .span = {GM_SCALE_TILE_ROWS, GM_SCALE_TILE_COLUMNS},
                                    .dependent_launch = kernel->problem.target->dependent_launch});
    gm_pass_extents(launch, GM_MATRIX_AXES);
    gm_pass(launch, GM_STRIDED_VIEW, "u8", "plain", GM_PLAIN);
    gm_pass(launch, GM_POINTER, "u8", "blocked", GM_BLOCKED);
}

const gm_family gm_blocking_family = {
    .name = "blocking",
    .operations = (const gm_operation *const[]){&gm_to_blocked_op, &gm_from_blocked_op, NULL},
    .keys = 1 << GM_KEY_FAMILY,
    .compose = compose,
    .launch = describe_launch};
