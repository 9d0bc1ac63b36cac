/* Shows a segment in GPU memory, with the heat problem of plate.h.
 *
 *     gaspi_run -n 4 ./heat_gpu [SIZE [STEPS]]
 *
 * Each rank keeps a strip on a GPU, and its edges go from GPU to GPU while a kernel computes the
 * inner rows. The calls of GASPI are those for host memory. */
#include "cuda_driver.h"
#include "plate.h"

enum { SEGMENT = 0, QUEUE = 0, THREADS_PER_BLOCK = 256 };

/* A thread for each cell of some rows, whose first cell `old` and `next` point to. It adds in the
 * order of compute_area, so that each bit is as on the host. */
static const char kernel_ptx[] =
    ".version 6.3\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry jacobi(.param .u64 old, .param .u64 next,\n"
    "                       .param .u64 columns, .param .u64 cells)\n"
    "{\n"
    "    .reg .pred %beyond;\n"
    "    .reg .u32 %block, %threads, %thread;\n"
    "    .reg .u64 %cell, %count, %row, %pitch, %offset, %here, %there;\n"
    "    .reg .f64 %sum, %heat;\n"
    "    mov.u32 %block, %ctaid.x;\n"
    "    mov.u32 %threads, %ntid.x;\n"
    "    mov.u32 %thread, %tid.x;\n"
    "    cvt.u64.u32 %cell, %thread;\n"
    "    mad.wide.u32 %cell, %block, %threads, %cell;\n"
    "    ld.param.u64 %count, [cells];\n"
    "    setp.ge.u64 %beyond, %cell, %count;\n"
    "    @%beyond ret;\n"
    "    ld.param.u64 %count, [columns];\n"
    "    div.u64 %row, %cell, %count;\n"
    "    mad.lo.u64 %pitch, %count, 8, 16;\n"
    "    mad.lo.u64 %offset, %row, 2, %cell;\n"
    "    ld.param.u64 %here, [old];\n"
    "    mad.lo.u64 %here, %offset, 8, %here;\n"
    "    sub.u64 %there, %here, %pitch;\n"
    "    ld.f64 %sum, [%there];\n"
    "    add.u64 %there, %here, %pitch;\n"
    "    ld.f64 %heat, [%there];\n"
    "    add.rn.f64 %sum, %sum, %heat;\n"
    "    sub.u64 %there, %here, 8;\n"
    "    ld.f64 %heat, [%there];\n"
    "    add.rn.f64 %sum, %sum, %heat;\n"
    "    add.u64 %there, %here, 8;\n"
    "    ld.f64 %heat, [%there];\n"
    "    add.rn.f64 %sum, %sum, %heat;\n"
    "    mul.rn.f64 %sum, %sum, 0d3FD0000000000000; // a quarter\n"
    "    ld.param.u64 %there, [next];\n"
    "    mad.lo.u64 %there, %offset, 8, %there;\n"
    "    st.f64 [%there], %sum;\n"
    "    ret;\n"
    "}\n";

static void *kernel;

static void launch(const struct tile *strip, size_t step, size_t first_row, size_t last_row)
{
    if (first_row > last_row)
        return;
    double *old = row_at(strip, step - 1, first_row) + 1;
    double *next = row_at(strip, step, first_row) + 1;
    size_t columns = strip->columns;
    size_t cells = (last_row - first_row + 1) * columns;
    void *arguments[] = {&old, &next, &columns, &cells};
    unsigned blocks = (unsigned)((cells + THREADS_PER_BLOCK - 1) / THREADS_PER_BLOCK);
    CUDA(launch(kernel, blocks, 1, 1, THREADS_PER_BLOCK, 1, 1, 0, NULL, arguments, NULL));
}

/* The neighbour need not be asked: its last edge proves that it is done with the halo we replace.
 */
static void send_edge(const struct tile *own, size_t step, enum side side, gaspi_rank_t neighbour,
                      gaspi_rank_t ranks)
{
    struct tile theirs = strip_of(own->size, neighbour, ranks);
    MUST(gaspi_write_notify(SEGMENT, edge_offset(own, step, side), neighbour, SEGMENT,
                            halo_offset(&theirs, step, opposite(side)), row_bytes(own),
                            halo_id(step, opposite(side)), 1, QUEUE, GASPI_BLOCK));
}

/* Afterwards the halo is in the GPU, for any kernel that is launched from then on. */
static void await_halo(size_t step, enum side side)
{
    gaspi_notification_id_t id;
    gaspi_notification_t value;
    MUST(gaspi_notify_waitsome(SEGMENT, halo_id(step, side), 1, &id, GASPI_BLOCK));
    MUST(gaspi_notify_reset(SEGMENT, id, &value));
}

static void take_step(const struct tile *strip, size_t step, gaspi_rank_t rank, gaspi_rank_t ranks)
{
    launch(strip, step, 1, 1);
    launch(strip, step, strip->rows, strip->rows);
    /* A post waits for no kernel. */
    CUDA(synchronize(NULL));
    launch(strip, step, 2, strip->rows - 1);

    if (rank > 0)
        send_edge(strip, step, TOP, (gaspi_rank_t)(rank - 1), ranks);
    if (rank + 1 < ranks)
        send_edge(strip, step, BOTTOM, (gaspi_rank_t)(rank + 1), ranks);
    if (rank > 0)
        await_halo(step, TOP);
    if (rank + 1 < ranks)
        await_halo(step, BOTTOM);
    /* The edges may change again only once they have left. */
    MUST(gaspi_wait(QUEUE, GASPI_BLOCK));
}

static unsigned long solve_on_gpus(size_t size, size_t steps, gaspi_rank_t rank, gaspi_rank_t ranks)
{
    struct tile on_host = strip_of(size, rank, ranks);
    struct tile on_gpu = on_host;
    size_t bytes = tile_bytes(&on_host);
    void *memory;
    on_host.cells = malloc(bytes);
    if (!on_host.cells) {
        perror("heat_gpu");
        exit(EXIT_FAILURE);
    }
    set_start(&on_host);
    CUDA(allocate(&memory, bytes));
    CUDA(copy(memory, on_host.cells, bytes));
    CUDA(synchronize(NULL));
    on_gpu.cells = memory;
    MUST(gaspi_segment_use(SEGMENT, memory, bytes, GASPI_GROUP_ALL, GASPI_BLOCK, 0));

    for (size_t step = 1; step <= steps; step++)
        take_step(&on_gpu, step, rank, ranks);

    CUDA(copy(on_host.cells, memory, bytes));
    unsigned long sum = checksum(&on_host, steps);
    MUST(gaspi_allreduce(&sum, &sum, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, GASPI_GROUP_ALL,
                         GASPI_BLOCK));
    /* The memory may be freed only once no neighbour has it open. */
    MUST(gaspi_segment_delete(SEGMENT));
    CUDA(free(memory));
    free(on_host.cells);
    return sum;
}

int main(int argc, char **argv)
{
    size_t size = argument(argc, argv, 1, 512, 100000);
    size_t steps = argument(argc, argv, 2, 500, 1000000000);
    gaspi_rank_t rank;
    gaspi_rank_t ranks;
    gaspi_rank_t local_rank;
    void *module;
    /* First, since libfabric is asked for access to GPUs only if a driver is loaded. */
    cuda_load();
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&ranks));
    MUST(gaspi_proc_local_rank(&local_rank));
    if (size < ranks) {
        (void)fprintf(stderr, "heat_gpu: %d ranks need a size of at least %d\n", ranks, ranks);
        return EXIT_FAILURE;
    }
    cuda_choose_device(local_rank);
    CUDA(load_module(&module, kernel_ptx));
    CUDA(get_kernel(&kernel, module, "jacobi"));

    unsigned long sum = solve_on_gpus(size, steps, rank, ranks);
    CUDA(unload_module(module));
    MUST(gaspi_proc_term(GASPI_BLOCK));
    if (rank != 0)
        return EXIT_SUCCESS;

    printf("heat_gpu: %zu x %zu cells, %zu steps, %d ranks\n", size, size, steps, ranks);
    return judge(sum, size, steps);
}
