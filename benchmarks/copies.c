/* Counts what one collective of 1 MiB costs rank 0 on verbs: the bytes that its CPU copies, and the
 * work requests that it posts. Link it with -rdynamic, and run it on two ranks. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <GASPIX_Collectives.h>
#include <GASPI_Ext.h>
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { MIB = 1 << 20, REPEATS = 4 };

static _Atomic size_t copied, requests;
static int (*post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);

static void *copy(void *to, const void *from, size_t size)
{
    static void *(*_Atomic move)(void *, const void *, size_t);
    if (!move)
        move = (void *(*)(void *, const void *, size_t))dlsym(RTLD_NEXT, "memmove");
    copied += size;
    return move(to, from, size);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *memcpy(void *to, const void *from, size_t size)
{
    return copy(to, from, size);
}

void *memmove(void *to, const void *from, size_t size)
{
    return copy(to, from, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static int count_requests(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **bad)
{
    for (const struct ibv_send_wr *request = first; request; request = request->next)
        requests++;
    return post_send(qp, first, bad);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    if (pd->context->ops.post_send != count_requests) {
        post_send = pd->context->ops.post_send;
        pd->context->ops.post_send = count_requests;
    }
    return ((__typeof__(ibv_create_qp) *)dlsym(RTLD_NEXT, "ibv_create_qp"))(pd, qp_init_attr);
}

static void must(gaspi_return_t status)
{
    if (status != GASPI_SUCCESS) {
        fprintf(stderr, "copies: %s\n", gaspi_error_str(status));
        exit(EXIT_FAILURE);
    }
}

/* The first call connects, and fetches keys. */
static void measure(const char *place, char *memory, int is_sum)
{
    char *output = memory + (size_t)2 * MIB;
    for (int i = 0; i <= REPEATS; i++) {
        must(is_sum ? gaspi_allreduce(memory, output, MIB / sizeof(double), GASPI_OP_SUM,
                                      GASPI_TYPE_DOUBLE, GASPI_GROUP_ALL, GASPI_BLOCK)
                    : gaspix_alltoall(memory, output, MIB, GASPI_GROUP_ALL, GASPI_BLOCK));
        if (i == 0)
            copied = requests = 0;
    }
    gaspi_rank_t rank;
    must(gaspi_proc_rank(&rank));
    if (rank == 0)
        printf("%s %s: %.2f MiB copied, %.1f work requests\n", is_sum ? "sum" : "all-to-all", place,
               (double)copied / MIB / REPEATS, (double)requests / REPEATS);
}

int main(void)
{
    gaspi_config_t config;
    must(gaspi_config_get(&config));
    config.allreduce_elem_max = MIB;
    must(gaspi_config_set(config));
    must(gaspi_proc_init(GASPI_BLOCK));
    gaspi_pointer_t segment;
    must(gaspi_segment_create(0, (size_t)4 * MIB, GASPI_GROUP_ALL, GASPI_BLOCK,
                              GASPI_MEM_INITIALIZED));
    must(gaspi_segment_ptr(0, &segment));
    static char heap[4 * MIB];
    for (int is_sum = 0; is_sum <= 1; is_sum++) {
        measure("elsewhere", heap, is_sum);
        measure("in a segment", segment, is_sum);
    }
    must(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    must(gaspi_proc_term(GASPI_BLOCK));
    return EXIT_SUCCESS;
}
