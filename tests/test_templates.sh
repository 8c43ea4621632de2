# shellcheck shell=bash
# Generated source, and what someone who edits the templates is told.
. "$SOURCE_DIR/tests/support/tap.sh"

kernel=(gemm 256x256x256 --gpu h100)

# add_to_template LINE...: at the end of the kernel's body. Sets $line to the first one's number.
add_to_template() {
    cp -r --no-preserve=mode "$SOURCE_DIR/templates" .
    export GEMMILL_TEMPLATES=$PWD/templates
    line=$(($(wc -l <templates/hopper/kernel.cu.m4) + 1))
    printf '%s\n' "$@" >>templates/hopper/kernel.cu.m4
}

expect_complaint() {
    expect_exit 1 gemmill gen "${kernel[@]}"
    expect_text stderr "$@"
    [[ ! -s stdout ]]
}

test_the_heading_makes_the_source_again() {
    local options words
    for options in "1..64x100x200 --align 16 --bias --accum fast" "999x512x64 --format fp16"; do
        read -ra words <<<"$options"
        gemmill gen gemm "${words[@]}" --gpu h200 >first.cu
        expect_heading_remakes first.cu
    done
}

test_a_source_has_no_header_and_no_primitive_that_it_does_not_call() {
    gemmill gen "${kernel[@]}" --format bf16 --config cluster=1x1,split=1 >kernel.cu
    expect_no_text kernel.cu '#include' '«' '»'
    local name names
    mapfile -t names < <(sed -nE 's/^DEVICE [^(]*[ *&](\w+)\(.*/\1/p' kernel.cu)
    ((${#names[@]} > 5))
    for name in "${names[@]}"; do
        (($(grep -cw "$name" kernel.cu) > 1)) || fail "$name is never called"
    done
}

test_a_misspelt_macro_is_named() {
    add_to_template 'constexpr int rows = GM_TILE_ROWZ;'
    expect_complaint GM_TILE_ROWZ
}

test_an_error_names_its_template_and_line() {
    add_to_template '' 'm4_eval(1 / 0)'
    expect_complaint "hopper/kernel.cu.m4:$((line + 1)):"
}

test_an_empty_list_is_an_error_and_not_a_loop() {
    add_to_template 'GM_LIST(0, «m4_incr», 8, « »)'
    expect_complaint "hopper/kernel.cu.m4:$line:" "GM_LIST of 0 items"
}

test_an_unclosed_condition_is_an_error() {
    add_to_template 'GM_IF(1)'
    expect_complaint "GM_IF without GM_END"
}

test_an_unopened_condition_is_an_error() {
    add_to_template 'GM_END'
    expect_complaint "hopper/kernel.cu.m4:$line:" "GM_END without GM_IF"
}

test_conditions_nest() {
    add_to_template 'GM_IF(0)' 'GM_IF(1)' one GM_ELSE two GM_END GM_ELSE \
        'GM_IF(1 && 0)' three GM_ELSE four GM_END five GM_END
    expect_equal "$(gemmill gen "${kernel[@]}" | grep -xE 'one|two|three|four|five' | xargs)" "four five"
}

test_a_template_cannot_run_a_command() {
    add_to_template "m4_syscmd(«: >$PWD/ran»)"
    expect_complaint m4_syscmd
    [[ ! -e ran ]]
}

test_an_incomplete_folder_is_refused() {
    add_to_template ''
    rm templates/macros.m4
    expect_complaint templates/macros.m4 GEMMILL_TEMPLATES
}

test_a_path_that_is_too_long_is_never_cut() {
    local cut
    printf -v cut '%4095s' "$SOURCE_DIR/templates/macros.m4"
    GEMMILL_TEMPLATES=${cut// //} expect_complaint 'too long'
    printf -v cut '%4095s' "$(command -v "${GEMMILL_M4:-m4}")"
    GEMMILL_M4=${cut// //}-missing expect_complaint 'GEMMILL_M4 names'
}

test_a_compile_error_shows_the_line() {
    need_nvrtc
    add_to_template 'this is not C++;'
    expect_exit 1 gemmill compile "${kernel[@]}"
    expect_text stderr 'this is not C++;'
}

test_an_m4_finds_its_libraries_where_a_wheel_has_them() {
    need cc
    mkdir lib
    echo "const char *real(void) { return \"$(command -v "${GEMMILL_M4:-m4}")\"; }" >real.c
    printf '%s\n' '#include <unistd.h>' 'const char *real(void);' \
        'int main(int count, char **arguments) { return count && execv(real(), arguments); }' >main.c
    cc -shared -fPIC real.c -o lib/libreal.so
    cc main.c -Llib -lreal -o m4
    GEMMILL_M4=$PWD/m4 expect_exit 0 gemmill gen cast 8x32 --gpu h100
}

run_tests
