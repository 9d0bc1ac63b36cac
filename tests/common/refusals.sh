#!/usr/bin/env bash
# The words and numbers of refusals. The suite's topic `arguments` demands a line for every kind.
# shellcheck disable=SC2317 # the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/../launcher/harness.sh"
PATH=$PWD/tests/common:$PATH

test_each_kind_has_one_line() {
    local transport at='farside: rank 0:' fit='do not fit segment 0 of rank'
    local config='farside: gaspi_config_set returns GASPI_ERR_CONFIG: queue_num is 17, and must be from 1 to 16'
    for transport in shm tcp; do
        GASPI_TRANSPORT=$transport run 0 -n 2 refused
        holds err "$config" "$config" \
            "$at gaspi_write returns GASPI_ERR_INV_COMMSIZE: 16 bytes at offset 990 $fit 1, which has 1000 bytes" \
            "$at gaspi_write returns GASPI_ERR_INV_LOC_OFF: 16 bytes at offset 4096 $fit 0, which has 4096 bytes" \
            "$at gaspi_read returns GASPI_ERR_INV_SEG: rank 1 has registered no segment 7 with this rank" \
            "$at gaspi_notify returns GASPI_ERR_INV_RANK: there is no rank 2 in a job of 2" \
            "$at gaspi_atomic_fetch_add returns GASPI_ERR_UNALIGN_OFF: offset 12 in segment 0 of rank 1 is not aligned to 8 bytes" \
            "$at gaspix_post returns GASPI_ERR_INV_REM_OFF: 8 bytes at offset 1000 $fit 1, which has 1000 bytes" \
            "$at gaspix_post returns GASPI_ERR_INV_COMMSIZE: 6 x 1 blocks of 8 bytes at offset 0, with strides 200 and 0, overlap or $fit 1, which has 1000 bytes" \
            "$at gaspix_unlock returns GASPI_ERROR: this thread has no claim on the lock at offset 64 in segment 0 of rank 1" \
            "$at gaspi_passive_receive returns GASPI_ERR_INV_COMMSIZE: the message of rank 1 has 24 bytes, and the capacity is 8"
    done
}

test_the_setting_silences_them() {
    GASPI_EXPLAIN_REFUSALS=off run 0 -n 2 refused
    holds err
}

run_tests "$@"
