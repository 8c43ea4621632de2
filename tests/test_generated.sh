# shellcheck shell=bash
# generated/ must be what today's templates give.
. "$SOURCE_DIR/tests/support/tap.sh"

test_the_sources_are_fresh() {
    "$SOURCE_DIR/build-aux/generate" "$GEMMILL" "$SOURCE_DIR/generated/manifest" .
    diff -rq -x manifest . "$SOURCE_DIR/generated" || fail "stale: run make -C build generated"
}

run_tests
