/* Rank 0 makes bad calls, each twice, among calls whose results are normal. */
#include <GASPIX_RMA.h>
#include <GASPI_Ext.h>

#include "examples/example.h"

#define BLOCK GASPI_BLOCK
#define FAILS(call) MUST((call) == GASPI_SUCCESS ? GASPI_ERROR : GASPI_SUCCESS)

static void provoke_normal_results(void)
{
    gaspi_size_t size;
    gaspi_pointer_t memory;
    FAILS(gaspi_proc_init(BLOCK));
    FAILS(gaspi_segment_size(5, 1, &size));
    FAILS(gaspi_segment_ptr(5, &memory));
    FAILS(gaspix_segment_ptr(5, 1, &memory));
    FAILS(gaspi_notify_waitsome(0, 0, 1, &(gaspi_notification_id_t){0}, GASPI_TEST));
    while (gaspi_write(0, 0, 1, 0, 0, 8, 0, BLOCK) != GASPI_QUEUE_FULL)
        continue;
    MUST(gaspi_wait(0, BLOCK));
}

static void make_bad_calls(void)
{
    FAILS(gaspi_write(0, 0, 1, 0, 990, 16, 0, BLOCK));
    FAILS(gaspi_write(0, 4096, 1, 0, 0, 16, 0, BLOCK));
    FAILS(gaspi_read(0, 0, 1, 7, 0, 16, 0, BLOCK));
    FAILS(gaspi_notify(0, 2, 0, 1, 0, BLOCK));
    FAILS(gaspi_atomic_fetch_add(0, 12, 1, 1, &(gaspi_atomic_value_t){0}, BLOCK));
    gaspix_request_t request = {
        .action = GASPIX_WRITE, .rank = 1, .remote.offset = 1000, .size = 8};
    FAILS(gaspix_post(&request, 0, BLOCK));
    request = (gaspix_request_t){
        .action = GASPIX_WRITE, .rank = 1, .remote.stride = {200}, .size = 8, .repeat = {6}};
    FAILS(gaspix_post(&request, 0, BLOCK));
    FAILS(gaspix_unlock(0, 64, 1, BLOCK));
    FAILS(gaspi_passive_receive(0, 0, &(gaspi_rank_t){0}, 8, BLOCK));
}

int main(void)
{
    gaspi_rank_t rank;
    gaspi_config_t config;
    FAILS(gaspi_barrier(GASPI_GROUP_ALL, BLOCK));
    MUST(gaspi_config_get(&config));
    config.queue_num = 17;
    FAILS(gaspi_config_set(config));
    MUST(gaspi_proc_init(BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_segment_create(0, rank == 0 ? 4096 : 1000, GASPI_GROUP_ALL, BLOCK,
                              GASPI_MEM_INITIALIZED));
    if (rank == 0) {
        provoke_normal_results();
        make_bad_calls();
        make_bad_calls();
        MUST(gaspi_passive_receive(0, 0, &(gaspi_rank_t){0}, 24, BLOCK));
    } else {
        MUST(gaspi_passive_send(0, 512, 0, 24, BLOCK));
    }
    MUST(gaspi_barrier(GASPI_GROUP_ALL, BLOCK));
    MUST(gaspi_proc_term(BLOCK));
    FAILS(gaspi_write(0, 0, 1, 0, 0, 8, 0, BLOCK));
    return 0;
}
