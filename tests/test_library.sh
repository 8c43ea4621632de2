# shellcheck shell=bash
# libgemmill as a guest in other programs, and our declarations of the vendors' interfaces.
. "$SOURCE_DIR/tests/support/tap.sh"

library=$BUILD_DIR/.libs/libgemmill.so
cuda=${CUDA_INCLUDE:-${CUDA_HOME:-/usr/local/cuda}/include}

need_library() {
    need nm readelf
    [[ -f $library ]] || skip "no shared library was built"
}

test_it_exports_exactly_what_the_header_declares() {
    need_library
    diff <(nm -D --defined-only "$library" | awk '{ print $3 }' | sort) \
        <(grep -oE '\bgemmill_\w+\(' "$SOURCE_DIR/include/gemmill.h" | tr -d '(' |
            grep -vxE 'gemmill_(warning|progress)_handler' | sort -u)
}

test_it_needs_the_c_library_alone() {
    need_library
    readelf -d "$library" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' >needed
    expect_text needed libc.so
    expect_equal "$(grep -vE '^(libc|libdl|libpthread)\.so|^ld-linux' needed)" ""
}

test_it_cannot_print_exit_or_fork() {
    need_library
    nm -D --undefined-only "$library" | sed 's/.* //; s/@.*//' >imports
    expect_text imports posix_spawn
    expect_equal "$(grep -xE 'std(out|err)|(__)?v?f?printf(_chk)?|puts|perror|abort|_?exit|__assert_fail|fork|system|popen|setenv|signal|sigaction' imports)" ""
}

test_a_c_or_cxx_program_gets_a_source_through_it() {
    need_library
    need cc c++
    cat >main.c <<'PROGRAM'
#include <gemmill.h>
#include <stdio.h>
int main(void) {
    char *source;
    if (gemmill_source("op=gemm,m=1..64,n=256,k=512", "stages=3", "h200", &source, NULL))
        return 1;
    fputs(source, stdout);
    gemmill_free(source);
}
PROGRAM
    local flags=(-Wall -Wextra -pedantic -Werror "-I$SOURCE_DIR/include" "-L${library%/*}" -lgemmill)
    cc -std=c99 main.c "${flags[@]}" -o from-c
    c++ -std=c++11 -x c++ main.c "${flags[@]}" -o from-cxx
    gemmill gen gemm 1..64x256x512 --config stages=3 --gpu h200 >expected.cu
    LD_LIBRARY_PATH=${library%/*} ./from-c | cmp - expected.cu
    LD_LIBRARY_PATH=${library%/*} ./from-cxx | cmp - expected.cu
}

# Programs that were compiled against an earlier header depend on these.
test_its_structs_keep_their_layout() {
    need cc
    (($(getconf LONG_BIT) == 64)) || skip "the figures are for 64 bits"
    cc -std=c11 -fsyntax-only "-I$SOURCE_DIR/include" -x c - <<'PROGRAM'
#include <gemmill.h>
#define KEEPS(type, size, last, offset) \
    _Static_assert(sizeof(type) == size && offsetof(type, last) == offset, #type)
KEEPS(gemmill_error, 1024, message, 4);
KEEPS(gemmill_buffer, 96, tag, 48);
KEEPS(gemmill_buffer_info, 104, tag, 56);
KEEPS(gemmill_format_info, 64, block_columns, 28);
KEEPS(gemmill_tensor_info, 128, tag, 88);
KEEPS(gemmill_bound, 64, seconds, 16);
KEEPS(gemmill_estimate, 96, warning, 40);
PROGRAM
}

# check_declarations HEADER MACRO
check_declarations() {
    need c++
    local installed=$BUILD_DIR/tools/include
    [[ -f $cuda/$1 || -f $installed/$1 ]] || skip "no $1"
    c++ -std=c++17 -fsyntax-only "-D$2" "-I$SOURCE_DIR" -isystem "$cuda" -isystem "$installed" \
        "$SOURCE_DIR/tests/declarations.cc"
}

test_our_declarations_match_the_driver_s() {
    check_declarations cuda.h CHECK_DRIVER
}

test_our_declarations_match_nvrtc_s() {
    check_declarations nvrtc.h CHECK_NVRTC
}

test_our_declarations_match_cublaslt_s() {
    check_declarations cublasLt.h CHECK_CUBLASLT
}

test_our_declarations_match_cusparselt_s() {
    [[ -f $cuda/cusparse.h ]] || skip "no cusparse.h"
    check_declarations cusparseLt.h CHECK_CUSPARSELT
}

run_tests
