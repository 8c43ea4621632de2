# shellcheck shell=bash
# The C in the manual and in examples/ compiles as it is printed, as C and as C++.
. "$SOURCE_DIR/tests/support/tap.sh"

cuda=${CUDA_INCLUDE:-${CUDA_HOME:-/usr/local/cuda}/include}

# compile FILE [FLAG...]
compile() {
    need cc c++
    local flags=(-fsyntax-only -Wall -Werror -I. "-I$SOURCE_DIR/include" "${@:2}" "$1")
    cc -std=c11 -pedantic "${flags[@]}"
    c++ -x c++ -std=c++17 -pedantic "${flags[@]}"
    c++ -x c++ -std=c++20 -pedantic "${flags[@]}"
}

export_layer() {
    need_nvrtc
    gemmill export gemm 16x64x128 --gpu h100 --name layer -o . >/dev/null
}

# compile_page PAGE HEADER: makes a function of each ```c block, among the names that the prose implies.
compile_page() {
    cat >page.c <<PRELUDE
#include <$2>
#include <gemmill.h>
#include <stdio.h>
#include <string.h>
extern gemmill_context *context;
extern gemmill_plan *plan, *pack, *compress, *gemm;
extern gemmill_error error;
extern gemmill_buffer buffers[5];
extern gemmill_buffer_info info, b_info, indices_info, scale_info;
extern void *a, *sa, *b, *sb, *d, *w, *codes, *scales, *indices, *offsets, *verdict, *stream;
extern int64_t m;
PRELUDE
    awk '/^```c$/ { inside = 1; printf "void block_%d(void) {\n#line %d \"%s\"\n", NR, NR + 1, FILENAME; next }
        /^```/ && inside { inside = 0; print "}" }
        inside' "$1" >>page.c
    expect_text page.c "void block_"
    compile page.c
}

test_the_use_of_an_exported_file() {
    export_layer
    compile_page "$SOURCE_DIR/docs/shipping.md" layer.h
}

test_the_uses_of_the_library() {
    local page
    for page in README.md docs/{block-scales,c-interface,experts,roofline,sparse}.md; do
        compile_page "$SOURCE_DIR/$page" gemmill.h
    done
}

test_the_whole_programs() {
    [[ -f $cuda/cuda_runtime_api.h ]] || skip "no cuda_runtime_api.h"
    export_layer
    local program
    for program in "$SOURCE_DIR"/examples/*.c; do
        compile "$program" -Wextra -isystem "$cuda"
    done
}

# The library that Python emulates with takes host addresses, as does the stand-in for CUDA's runtime.
emulate_example() {
    need cc c++
    local library=$BUILD_DIR/site/gemmill
    sed 's/gemmill_open(NULL/gemmill_open("gpu=h100"/' "$SOURCE_DIR/examples/$1.c" >example.c
    cc example.c "-I$SOURCE_DIR/include" "-I$SOURCE_DIR/tests/released" \
        "-L$library" -lgemmill-emulated -o example
    LD_LIBRARY_PATH=$library expect_exit 0 ./example
}

test_the_gated_mlp_gets_its_result_in_the_emulator() {
    emulate_example gated_mlp
    expect_equal "$(cat stdout)" "The last element of x is 3.875"
}

test_the_norm_gets_its_gradient_in_the_emulator() {
    emulate_example norm_gradient
    expect_equal "$(cat stdout)" "The first element of the weight's gradient is 8.000"
}

run_tests
