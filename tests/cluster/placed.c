/* usage: placed small|large|packages
 * Collectives follow the placement of the ranks.
 *
 *   small, large runs collectives of such data, and says if this rank has sent over TCP meanwhile
 *   packages     checks a sum whose rounding shows that odd and even ranks were added apart */
#include <GASPIX_Collectives.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "examples/example.h"

enum { RANKS_MAX = 32, LONG_VECTOR = 1 << 16, BLOCK_SIZE = 1000, DESCRIPTORS = 256 };

static gaspi_rank_t rank, ranks;

static uint64_t bytes_sent(void)
{
    uint64_t sum = 0;
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        struct tcp_info info = {0};
        if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0)
            sum += info.tcpi_bytes_sent;
    }
    return sum;
}

static void run_collectives(bool is_large)
{
    static double vector[LONG_VECTOR];
    static char blocks[RANKS_MAX][BLOCK_SIZE];
    const gaspi_group_t all = GASPI_GROUP_ALL;
    for (gaspi_rank_t round = 0; round < ranks; round++) {
        for (int i = 0; i < 20; i++)
            MUST(gaspi_barrier(all, GASPI_BLOCK));
        MUST(gaspi_allreduce(vector, vector, is_large ? LONG_VECTOR : 255, GASPI_OP_SUM,
                             GASPI_TYPE_DOUBLE, all, GASPI_BLOCK));
        MUST(gaspix_broadcast(blocks, sizeof blocks, 0, all, GASPI_BLOCK));
        MUST(gaspix_allgather(blocks[rank], blocks, BLOCK_SIZE, all, GASPI_BLOCK));
        MUST(gaspix_alltoall(blocks, blocks, BLOCK_SIZE, all, GASPI_BLOCK));
    }
}

/* Each kind of collective would send more than start-up and the watch for deaths do. */
static int tell_of_connections(bool is_large)
{
    uint64_t before = bytes_sent();
    run_collectives(is_large);
    if (bytes_sent() > before + 4096)
        printf("%u uses the network\n", rank);
    return EXIT_SUCCESS;
}

/* The even ranks' values cancel, and swallow any odd rank's that is added in between. */
static int check_packages(void)
{
    gaspi_rank_t last_even = (gaspi_rank_t)((ranks - 1) / 2 * 2);
    double value = rank % 2 ? 1 : rank == 0 ? 0x1p80 : rank == last_even ? -0x1p80 : 0;
    MUST(gaspi_allreduce(&value, &value, 1, GASPI_OP_SUM, GASPI_TYPE_DOUBLE, GASPI_GROUP_ALL,
                         GASPI_BLOCK));
    return (int)value == ranks / 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    gaspi_config_t config;
    MUST(gaspi_config_get(&config));
    config.allreduce_elem_max = LONG_VECTOR;
    MUST(gaspi_config_set(config));
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&ranks));
    if (argc != 2 || ranks > RANKS_MAX)
        return EXIT_FAILURE;
    int status = strcmp(argv[1], "packages") == 0
                     ? check_packages()
                     : tell_of_connections(strcmp(argv[1], "large") == 0);
    MUST(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return status;
}
