/* The engine works on host memory. So a buffer on a GPU has a *mirror* there, which is filled when
 * the collective begins, keeps its address over timeouts, and is copied back at the end. */
#ifndef FARSIDE_MIRROR_H
#define FARSIDE_MIRROR_H

#include "lib/coll/calls/buffer_layout.h"
#include "lib/gpu/gpu.h"
#include "lib/state/runtime.h"

struct mirrors {
    struct buffer_layout sent, received; /* measured; mirrors_enter puts in the mirrors */
    bool is_received_the_input;          /* as at the root of a broadcast */
    char *result_on_gpu;                 /* NULL unless there is something to copy back */
    struct gpu_device device;
};

static inline bool mirrors_may_be_needed(void)
{
    /* Relaxed: the program orders the making of GPU memory before its use. */
    return UNLIKELY(atomic_load_explicit(&runtime.may_have_gpu, memory_order_relaxed)) &&
           gpu_in_use();
}

/* In gaspi_proc_init. A program may load its driver later, so the host's devices count too. */
void mirrors_open(void);

/* Around each call for the collective. */
gaspi_return_t mirrors_enter(struct collective *collective, struct mirrors *mirrors);
gaspi_return_t mirrors_leave(struct collective *collective, const struct mirrors *mirrors,
                             gaspi_return_t status);

/* For a plan, whose steps cannot wait for a copy: refuses a buffer on a GPU. */
gaspi_return_t mirror_refuse_if_needed(const struct buffer_layout *layout);

#endif
