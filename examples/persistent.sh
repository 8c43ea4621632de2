#!/bin/sh
# Usage: persistent.sh [MxNxK [OPTION...]]
# Is a persistent kernel faster? Tunes it and the non-persistent one exhaustively, each into a table
# of its own, and then times the two winners in the same way. It leaves out ping-pong, which not
# every problem can use. Stop it and run it again, and it resumes.
set -eu
gemmill=${GEMMILL:-gemmill}
[ $# -gt 0 ] || set -- 4096x4096x4096

for schedule in persistent non-persistent; do
    "$gemmill" tune gemm "$@" --config "schedule=$schedule" --exhaustive -o "$schedule.txt" \
        --json >"$schedule.json"
done
cat persistent.json non-persistent.json | "$gemmill" bench gemm "$@" --config -
