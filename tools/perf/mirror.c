#include "tools/perf/mirror.h"

#include <stdlib.h>
#include <string.h>

#include "tools/perf/world.h"
#include "transports/common/gpu_affinity.h"

enum { GPUS_MAX = 64 };

static struct gpu_info gpus[GPUS_MAX];
static size_t gpu_count;
static const struct gpu_info *chosen;
static struct gpu_stream stream;

static void must_work(enum gpu_result result, const char *action)
{
    if (result != GPU_OK)
        world_fail("cannot %s", action);
}

bool mirror_choose_gpu(void)
{
    gpu_count = gpu_list(gpus, GPUS_MAX);
    if (gpu_count > 0 && gpu_make_current(gpus) == GPU_OK)
        chosen = gpus;
    return chosen != NULL;
}

void mirror_open_gpu(void)
{
    char bus_id[GPU_BUS_ID_SIZE];
    gaspi_rank_t local_rank;
    struct gpu_device device;
    MUST(gaspi_proc_local_rank, &local_rank);
    if (!gpu_affinity_bus_id(local_rank, bus_id))
        world_fail("has no GPU");
    for (size_t i = 0; i < gpu_count; i++)
        if (strcmp(gpus[i].bus_id, bus_id) == 0)
            chosen = &gpus[i];
    must_work(gpu_make_current(chosen), "use its GPU");
    must_work(gpu_current_device(&device), "use its GPU");
    must_work(gpu_stream_create(&device, &stream), "create a stream on its GPU");
}

void mirror_close_gpu(void)
{
    gpu_stream_destroy(&stream);
}

const struct gpu_info *mirror_gpu(void)
{
    return chosen;
}

void mirror_attach(struct mirror *mirror, void *measured, size_t size)
{
    void *host = measured;
    if (chosen)
        must_work(gpu_pinned_allocate(&stream.device, size, &host),
                  "pin a copy of its GPU memory; choose smaller --sizes");
    mirror->measured = measured;
    mirror->host = host;
}

void mirror_detach(struct mirror *mirror)
{
    if (chosen)
        gpu_pinned_free(&stream.device, mirror->host);
    *mirror = (struct mirror){0};
}

bool mirror_allocate(struct mirror *mirror, size_t size)
{
    void *measured = NULL;
    if (!chosen)
        measured = malloc(size);
    else if (gpu_allocate(size, &mirror->allocation) == GPU_OK)
        measured = mirror->allocation.base;
    if (measured)
        mirror_attach(mirror, measured, size);
    return measured != NULL;
}

void mirror_free(struct mirror *mirror)
{
    if (!chosen)
        free(mirror->measured);
    else if (mirror->measured)
        gpu_free(&mirror->allocation);
    mirror_detach(mirror);
}

static void copy(char *to, const char *from, size_t size)
{
    if (!chosen)
        return;
    must_work(gpu_copy(&stream, to, from, size), "copy its GPU memory");
    must_work(gpu_stream_wait(&stream), "copy its GPU memory");
}

void mirror_upload(const struct mirror *mirror, size_t offset, size_t size)
{
    copy(mirror->measured + offset, mirror->host + offset, size);
}

void mirror_download(const struct mirror *mirror, size_t offset, size_t size)
{
    copy(mirror->host + offset, mirror->measured + offset, size);
}
