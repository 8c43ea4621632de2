# shellcheck shell=bash
# What release 2ecd1ca wrote, and the C program that it showed. tests/python has PyTorch's files.
. "$SOURCE_DIR/tests/support/tap.sh"

released=$SOURCE_DIR/tests/released/2ecd1ca

test_each_entry_of_its_tuning_table_serves() {
    need jq
    local range config
    while read -r _ _ range config _; do
        GEMMILL_TUNING=$released/tuning.txt expect_exit 0 \
            gemmill configs gemm "${range}x128x256" --gpu h100 --explain --json
        expect_json ".[0] | .chosen_by == \"table\" and .config == \"$config\""
        expect_no_text stderr warning
    done < <(grep ^h100 "$released/tuning.txt")
    expect_exit 0 gemmill tune --merge "$released/tuning.txt" -o merged.txt
    diff merged.txt "$released/tuning.txt"
}

test_what_it_tuned_on_an_h100_is_still_valid() {
    expect_exit 0 gemmill tune --merge "$released/tuned-on-an-h100.txt" -o merged.txt
    diff <(sort merged.txt) <(sort "$released/tuned-on-an-h100.txt")
}

# It listed these, so tables and scripts may hold them. Each fills shared memory to the brim.
test_its_deepest_pipelines_still_fit() {
    local tile stages swap split options
    while read -r tile stages swap split options; do
        # shellcheck disable=SC2086
        expect_exit 0 gemmill configs gemm 200x4096x4096 $options --gpu h100 \
            --config "family=hopper,tile=$tile,stages=$stages,swap=$swap,split=$split,cluster=1x1"
        expect_text stdout "tile=$tile,stages=$stages,"
    done <<'EOF'
112x128x128 7 1 1 --format fp8-128x128
208x128x128 4 1 2 --format fp8-128x128
64x128x256 4 0 3 --format fp8-128x128
128x176x128 5 0 1 --format fp8-128x128 --out-dtype fp32
80x192x128 5 1 2 --format fp8-1x128 --bias
80x64x128 12 1 1 --format fp8-row --bias
64x112x128 10 0 1 --format fp8-row --accum fast --bias
144x192x64 6 1 3 --format mxfp4
EOF
}

test_its_files_pass_through_quantize_unchanged() {
    local file
    for file in "$released"/files/*; do
        expect_exit 0 gemmill quantize "$file" out --force --exclude '*'
        expect_text out '"gemmill.format_version":"1"' gemmill.tensor.0.weight
    done
}

# It runs on a GPU if there is one, and otherwise on the stand-in, which only checks its calls.
test_its_c_example_builds_and_launches() {
    local cuda=${CUDA_HOME:-/usr/local/cuda} library=$BUILD_DIR/site/gemmill
    need cc
    need_nvrtc
    ln -s "$library/libgemmill.so" libgemmill.so.0
    local build=(cc -Wall -Wextra -Werror "$released/batches.c" "-I$SOURCE_DIR/include" -o batches)
    if has_part gpu; then
        [[ -f $cuda/include/cuda_runtime_api.h ]] || skip "the example needs the CUDA toolkit"
        "${build[@]}" "-L$library" -lgemmill -isystem "$cuda/include" "-L$cuda/lib64" -lcudart
        LD_LIBRARY_PATH=.:$cuda/lib64:$LD_LIBRARY_PATH expect_exit 0 ./batches
        expect_equal "$(grep -c 'D is 1024$' stdout)" 4
        return
    fi
    "${build[@]}" "-L$library" -lgemmill "-I$SOURCE_DIR/tests/released"
    STAND_IN_GPU="9 0 132 227 2619 5120 NVIDIA H100" \
        LD_LIBRARY_PATH=.:$BUILD_DIR/tests/hip/lib:$LD_LIBRARY_PATH expect_exit 0 ./batches
    expect_text stdout "M = 1:" "M = 4096:"
}

run_tests
