# shellcheck shell=bash
# What the commands make of the GPU that is present, against the stand-in for CUDA's driver.
. "$SOURCE_DIR/tests/support/tap.sh"

# present MAJOR MINOR SMS SHARED_KIB MEMORY_MHZ BUS_BITS NAME
present() {
    export STAND_IN_GPU="$*" LD_LIBRARY_PATH=$BUILD_DIR/tests/hip/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

small=(gemm 16x512x512 --format bf16)

test_an_unsupported_gpu_is_not_taken_for_the_h100() {
    present 7 5 40 64 5001 256 Tesla T4
    local command
    for command in gen compile configs export; do
        expect_exit 1 gemmill "$command" "${small[@]}"
        expect_text stderr "Tesla T4 (sm_75)" "--gpu or --arch"
    done
    expect_exit 1 gemmill roofline 64x64x64
    expect_text stderr "Tesla T4 (sm_75)"
    expect_exit 0 gemmill roofline 64x64x64 --gpu h100
    expect_exit 0 gemmill gen "${small[@]}" --arch sm_80
}

test_the_roofline_takes_the_drivers_bandwidth() {
    need jq
    local ask=(roofline 16x8192x8192 --json --bf16-tflops 100 --fp8-tflops 200)
    present 8 9 58 99 6250 192 NVIDIA L4
    expect_exit 0 gemmill "${ask[@]}"
    expect_equal "$(jq -r .gpu stdout)" l4-58sm
    expect_equal "$(jq -c 'del(.gpu)' stdout)" "$(gemmill "${ask[@]}" --gpu l40s --tbps 0.3 2>stderr | jq -c 'del(.gpu)')"
}

test_a_listed_gpu_gets_the_source_of_its_row_whatever_its_memory_clock() {
    local shape
    present 9 0 132 227 1593 5120 NVIDIA H100
    for shape in 16x8192x8192 200x5008x4112 1..4096x4096x14336; do
        expect_equal "$(gemmill configs gemm "$shape" --csv | cksum)" "$(gemmill configs gemm "$shape" --csv --gpu h100 | cksum)"
        expect_equal "$(gemmill gen gemm "$shape")" "$(gemmill gen gemm "$shape" --gpu h100)"
    done
}

test_a_slice_takes_only_its_own_tuning_entries() {
    export GEMMILL_TUNING=tuning.txt
    local entry='op=gemm,m=*,n=512,k=512,a=bf16,b=bf16,out=bf16 16 family=portable,tile=16x32x32 5 00000000000000ab all:1'
    present 9 0 16 227 2619 640 NVIDIA H100 80GB HBM3 MIG 1g.10gb
    printf 'gemmill-tuning 1\nh100 %s\n' "$entry" >tuning.txt
    expect_exit 0 gemmill gen "${small[@]}"
    expect_text stdout family=hopper
    echo "h100-80gb-hbm3-mig-1g.10gb-16sm $entry" >>tuning.txt
    expect_exit 0 gemmill gen "${small[@]}"
    expect_text stdout family=portable
}

test_the_source_of_an_unlisted_gpu_names_its_architecture() {
    present 8 6 82 99 9751 384 NVIDIA GeForce RTX 3090
    expect_exit 0 gemmill gen "${small[@]}" -o kernel.cu
    expect_text kernel.cu "--arch sm_86"
    need_nvrtc
    expect_exit 1 gemmill bench --source kernel.cu --csv
    expect_text stdout ,wrong,
}

test_a_limit_on_sms_sizes_the_grid_and_is_in_the_heading() {
    local ask=(gemm 4096x4096x512 --config "schedule=persistent,tile=128x256x64,cluster=1x1" --format bf16)
    expect_exit 0 gemmill configs "${ask[@]}" --gpu h200 --sms 100 --explain --json
    expect_json '.[0].blocks == 100'
    expect_exit 0 gemmill gen "${ask[@]}" --gpu h200 --sms 100
    expect_text stdout "--gpu h200 --sms 100 "
    present 8 6 82 99 9751 384 NVIDIA GeForce RTX 3090
    expect_exit 0 gemmill gen "${small[@]}" --sms 40
    expect_text stdout "--arch sm_86 --sms 40 "
}

test_every_compute_capability_is_an_arch() {
    need_nvrtc
    need jq
    local each
    for each in sm_86:99 sm_87:163 sm_90:227 sm_103:227 sm_121:99; do
        expect_exit 0 gemmill compile gemm 1024x1024x1024 --format bf16 --arch "${each%:*}" --json
        (($(jq .shared_bytes stdout) <= ${each#*:} * 1024))
    done
    expect_refusal sm_86 gen "${small[@]}" --arch sm_75
}

run_tests
