# shellcheck shell=bash
# The kernel's own address arithmetic, run on the host: bank conflicts, and the order of tiles.
. "$SOURCE_DIR/tests/support/tap.sh"

# inspect ARCH FORMAT TILE WARPS [SED_SCRIPT [OPTION]]: prints the findings of inspect_layout.hh.
inspect() {
    gemmill gen gemm 1..512x1..512x512 --arch "$1" --format "$2" -o kernel.txt \
        --config "family=portable,tile=$3,warps=$4,schedule=non-persistent,split=1" "${@:6}" >/dev/null
    {
        cat "$SOURCE_DIR/tests/portable/host_primitives.hh"
        sed -n '/==== Integers/,/==== Primitives/p; /==== Params/,/==== Loader/p; /==== Fragments/,/==== Main/p' kernel.txt |
            sed "${5:-}"
        cat "$SOURCE_DIR/tests/portable/inspect_layout.hh"
    } >inspect.cc
    c++ -std=c++17 -o inspect inspect.cc
    ./inspect
}

# Rows of 32 to 512 bytes, with passes that are shorter and longer than the swizzle's period.
expect_clean_layouts() {
    need c++
    local layout
    for layout in "int8-row 48x96x32 1x2" "int8-row 128x64x64 4x2" "bf16 128x128x64 2x4" \
        "bf16 16x32x128 1x1" "bf16 16x32x256 1x2"; do
        # shellcheck disable=SC2086
        expect_equal "$layout: $(inspect "$1" $layout)" "$layout: reads=1 writes=1 in_order=1"
    done
}

test_nvidia_has_no_bank_conflicts() {
    expect_clean_layouts sm_80
}

test_amd_has_no_bank_conflicts_and_keeps_neighbours_on_a_die() {
    expect_clean_layouts gfx942
}

test_sparse_weights_and_their_indices_have_no_bank_conflicts() {
    need c++
    local layout
    for layout in "sm_80 bf16 32x128x64 1x2" "sm_100 fp8-row 16x64x128 1x1" \
        "gfx942 int8-row 32x128x128 1x2"; do
        # shellcheck disable=SC2086
        expect_equal "$layout: $(inspect $layout "" --sparse)" "$layout: reads=1 writes=1 in_order=1"
    done
}

test_a_missing_swizzle_and_a_plain_order_are_noticed() {
    need c++
    local plant='s/offset ^ twist/offset/; s/index = first_index(.*/index = block_index();/'
    expect_equal "$(inspect sm_80 bf16 64x64x64 2x2 "$plant")" "reads=8 writes=1 in_order=1"
    expect_equal "$(inspect gfx942 bf16 64x64x64 2x2 "$plant")" "reads=4 writes=1 in_order=0"
}

run_tests
