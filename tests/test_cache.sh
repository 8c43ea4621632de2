# shellcheck shell=bash
# The cache, as processes meet it. test_plan_cache.c has a full disk, and no compiler.
. "$SOURCE_DIR/tests/support/tap.sh"

kernel=(gemm 8x64x128 --gpu h100 --config 'tile=8x64x128,split=1' --json)

start() {
    need_nvrtc
    export GEMMILL_CACHE=$PWD/cache
}

# expect_cached true|false [OPTION...]: compiles into kernel.bin.
expect_cached() {
    expect_exit 0 gemmill compile "${kernel[@]}" -o kernel.bin "${@:2}"
    expect_text stdout "\"cached\":$1"
}

test_many_processes_on_a_cold_key_agree() {
    start
    local i processes=()
    for i in {1..8}; do
        gemmill compile "${kernel[@]}" -o "$i.bin" >/dev/null 2>>errors &
        processes+=($!)
    done
    for i in "${processes[@]}"; do
        wait "$i"
    done
    expect_cached true
    for i in {1..8}; do
        cmp kernel.bin "$i.bin"
    done
    expect_equal "$(cat errors)" ""
    expect_equal "$(find cache -type f | wc -l)" 1
}

test_a_damaged_entry_is_a_miss_and_is_mended() {
    start
    expect_cached false
    mv kernel.bin sound.bin
    local entry damage
    entry=$(find cache -type f)
    for damage in emptied truncated altered report fifo; do
        case $damage in
        emptied) : >"$entry" ;;
        truncated) truncate -s -100 "$entry" ;;
        altered) printf 'altered' | dd of="$entry" bs=1 seek=2000 conv=notrunc status=none ;;
        report) sed -i 's/spill_bytes 0/spill_bytes 8/' "$entry" ;;
        fifo) rm "$entry" && mkfifo "$entry" ;;
        esac
        expect_cached false
        cmp kernel.bin sound.bin
        expect_cached true
    done
}

test_an_entry_under_another_name_is_a_miss() {
    start
    expect_cached false
    local plain
    plain=$(find cache -type f)
    expect_cached false --bias
    cp "$plain" "$(find cache -type f ! -path "$plain")"
    expect_cached false --bias
}

test_an_edited_template_is_never_served_stale() {
    start
    expect_cached false
    cp -r --no-preserve=mode "$SOURCE_DIR/templates" .
    export GEMMILL_TEMPLATES=$PWD/templates
    expect_cached true
    echo 'extern "C" __global__ void added_by_hand() {}' >>templates/hopper/kernel.cu.m4
    expect_cached false
    expect_text kernel.bin added_by_hand
    unset GEMMILL_TEMPLATES
    expect_cached true
    expect_no_text kernel.bin added_by_hand
}

test_a_filled_cache_needs_neither_m4_nor_a_compiler() {
    start
    expect_cached false
    GEMMILL_M4=/nonexistent GEMMILL_NVRTC=/nonexistent expect_cached true
}

test_the_cache_lies_where_the_environment_says() {
    need_nvrtc
    export GEMMILL_CACHE='' HOME=$PWD/home XDG_CACHE_HOME=$PWD/xdg
    expect_cached false
    [[ -d xdg/gemmill && ! -e home ]]
    XDG_CACHE_HOME=relative expect_cached false
    [[ -d home/.cache/gemmill && ! -e relative ]]
}

# old NAME MIB DAYS: a file in the cache, last used so many days ago.
old() {
    mkdir -p "$(dirname "cache/$1")"
    truncate -s "$2M" "cache/$1"
    touch -d "$3 days ago" "cache/$1"
}

test_a_write_trims_the_least_recently_used_and_nothing_foreign() {
    start
    local a=aaaaaaaaaaaaaaaa b=bbbbbbbbbbbbbbbb c=cccccccccccccccc
    old $a/$a 400 400
    touch -a cache/$a/$a
    old $a/$b 400 20
    old $b/$a 400 30
    old $b/$a.$b.tmp 1 40
    old $a/notes 5000 500
    old photos/$a 5000 500
    ln -s photos cache/$c
    expect_cached false
    [[ -e cache/$a/$a && -e cache/$a/$b && ! -e cache/$b && -e cache/$a/notes && -e cache/photos/$a ]]
    expect_cached true
}

test_reading_trims_nothing_and_changes_nothing() {
    start
    expect_cached false
    old aaaaaaaaaaaaaaaa/aaaaaaaaaaaaaaaa 5000 400
    find cache -printf '%p %T@ %C@\n' >before
    GEMMILL_CACHE_MIB=1 expect_cached true
    expect_equal "$(find cache -printf '%p %T@ %C@\n')" "$(cat before)"
}

test_the_bound_can_be_set() {
    start
    local entry=aaaaaaaaaaaaaaaa/aaaaaaaaaaaaaaaa
    old $entry 5000 400
    GEMMILL_CACHE_MIB=8192 expect_cached false
    [[ -e cache/$entry ]]
    old $entry 2 400
    GEMMILL_CACHE_MIB=1 expect_cached false --bias
    [[ ! -e cache/$entry ]]
    expect_cached true
    GEMMILL_CACHE_MIB=4G expect_refusal GEMMILL_CACHE_MIB=4G compile "${kernel[@]}"
}

expect_one_warning() {
    printf 'm,n,k\n8,64,128\n8,64,256\n' >shapes.csv
    expect_exit 0 gemmill compile gemm --shapes shapes.csv "${kernel[@]:2}"
    expect_equal "$(grep -c warning stderr) $(grep -c '"status":"ok"' stdout)" "1 2"
    expect_text stderr "$1" GEMMILL_CACHE
}

test_no_home_costs_one_warning() {
    need_nvrtc
    unset GEMMILL_CACHE XDG_CACHE_HOME HOME
    expect_one_warning "HOME is not set"
}

test_a_read_only_home_costs_one_warning() {
    need_nvrtc
    unset GEMMILL_CACHE XDG_CACHE_HOME
    export HOME=$PWD/home
    mkdir -m 555 home
    # Root may write anywhere, but cannot make a folder where a file is.
    ((EUID != 0)) || touch home/.cache
    expect_one_warning "cannot write to the cache in $HOME"
}

run_tests
