#include "lib/memory/huge_pages.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/settings.h"
#include "lib/memory/region.h"
#include "lib/progress/progress_thread.h"
#include "lib/progress/worker.h"

/* The pauses between passes double, from this one, for about two minutes in all. */
#define FIRST_PAUSE (60 * MILLISECOND)

enum { PASSES = 11, SMALLEST_PAGE = 4096 };

/* The passes over one segment. A timer starts each, and the worker thread makes it. */
static struct page_scan {
    struct progress_task timer;
    struct pending_op pass;
    _Atomic uint32_t wanted_generation;
    /* For the worker thread alone. */
    uint32_t generation;
    unsigned passes;
    size_t offset;
    bool has_skipped;
} scans[SEGMENT_IDS];

static bool is_all_touched(char *start)
{
    unsigned char pages[HUGE_PAGE / SMALLEST_PAGE];
    size_t count = HUGE_PAGE / (size_t)getpagesize();
    if (mincore(start, HUGE_PAGE, pages) != 0)
        return false;
    while (count && (pages[count - 1] & 1))
        count--;
    return count == 0;
}

/* Looks at one huge page's worth. True if the pass is over. */
static bool merge_next(struct page_scan *scan, const struct region *region)
{
    if (scan->offset + HUGE_PAGE > region->size) {
        if (scan->has_skipped && ++scan->passes < PASSES) {
            scan->offset = 0;
            scan->has_skipped = false;
            progress_schedule(&scan->timer, FIRST_PAUSE << scan->passes);
        }
        return true;
    }
    char *start = region->data + scan->offset;
    scan->offset += HUGE_PAGE;
    if (!is_all_touched(start)) {
        scan->has_skipped = true;
        return false;
    }
    /* Any other failure would repeat: no such call, or no huge page left. */
    return !shared_collapse(start, HUGE_PAGE) && errno != EAGAIN;
}

static bool take_step(struct pending_op *pass)
{
    struct page_scan *scan = CONTAINER_OF(pass, struct page_scan, pass);
    uint32_t generation = scan->wanted_generation;
    if (scan->generation != generation) {
        scan->generation = generation;
        scan->offset = scan->passes = 0;
        scan->has_skipped = false;
    }
    struct region *region = region_hold_served((gaspi_segment_id_t)(scan - scans), generation);
    if (!region)
        return true;
    bool is_over = merge_next(scan, region);
    region_drop(region);
    return is_over;
}

/* Without a thread, the pages stay small. */
static void start_pass(struct progress_task *timer)
{
    struct page_scan *scan = CONTAINER_OF(timer, struct page_scan, timer);
    if (completion_is_done(&scan->pass.completion))
        worker_start(&scan->pass);
    else
        progress_schedule(timer, FIRST_PAUSE);
}

void huge_pages_start(const struct region *region)
{
    if (region->size < HUGE_PAGE || !memory_kind_of(&region->descriptor)->is_in_file ||
        region->is_pinned || !setting_number(SETTING_HUGE_PAGES))
        return;
    struct page_scan *scan = &scans[region->descriptor.id];
    if (!scan->timer.run) {
        scan->timer.run = start_pass;
        scan->pass.step = take_step;
    }
    scan->wanted_generation = region->descriptor.generation;
    progress_schedule(&scan->timer, FIRST_PAUSE);
}
