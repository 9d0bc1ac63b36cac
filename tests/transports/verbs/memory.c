/* How segments are registered. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/memory/region.h"
#include "tests/transports/checker/checker.h"
#include "tests/transports/verbs/scenarios.h"
#include "transports/verbs/rma/registration.h"

enum { HUGE_SEGMENT = 4 * HUGE_PAGE + 100 };

static __typeof__(&checker_is_relaxed) is_relaxed;

/* Of the mapping that starts there. */
static size_t huge_bytes(const void *start)
{
    static const char field[] = "ShmemPmdMapped:";
    char heading[32], line[512];
    (void)snprintf(heading, sizeof heading, "%lx-", (unsigned long)start);
    FILE *maps = fopen("/proc/self/smaps", "re");
    EXPECT(maps);
    bool is_inside = false;
    while (fgets(line, sizeof line, maps) &&
           !(is_inside && strncmp(line, field, strlen(field)) == 0))
        is_inside |= strncmp(line, heading, strlen(heading)) == 0;
    fclose(maps);
    return strtoul(line + strlen(field), NULL, 10) << 10;
}

static bool kernel_gives_huge_pages(void)
{
    struct shared_handle handle;
    char *memory = shared_create("trial", HUGE_PAGE, &handle);
    EXPECT(memory);
    memset(memory, 1, HUGE_PAGE);
    return shared_collapse(memory, HUGE_PAGE);
}

void pinned_huge_pages(void)
{
    start();
    char *data;
    OK(gaspi_segment_alloc(1, HUGE_SEGMENT, GASPI_MEM_INITIALIZED));
    OK(gaspi_segment_ptr(1, (void **)&data));
    EXPECT(huge_bytes(data) > 0 || !kernel_gives_huge_pages());
    EXPECT(*data == 0 && memcmp(data, data + 1, HUGE_SEGMENT - 1) == 0);
    /* The card has the pages that the CPU has. */
    gaspi_atomic_value_t old;
    OK(gaspi_atomic_fetch_add(1, HUGE_PAGE, me, 7, &old, PATIENCE_MS));
    EXPECT(*(gaspi_atomic_value_t *)(data + HUGE_PAGE) == 7);
}

static const struct registration *registration_with_id(gaspi_segment_id_t id)
{
    return registration_of(region_find(id), verbs_nic.host->index);
}

/* Starts anew with that setting. What orders the data must never be relaxed. */
static void start_with(const char *name, const char *value)
{
    OK(gaspi_proc_term(PATIENCE_MS));
    setenv(name, value, 1);
    start();
    unsetenv(name);
    const struct ibv_mr *notifications = registration_with_id(0)->notifications;
    EXPECT(!notifications || !is_relaxed(notifications->lkey));
    EXPECT(!is_relaxed(verbs_nic.flush_result.lkey));
}

/* Under the checker. */
void relaxed_order(void)
{
    is_relaxed = dlsym(RTLD_DEFAULT, "checker_is_relaxed");
    __typeof__(&checker_inject) inject = dlsym(RTLD_DEFAULT, "checker_inject");
    if (!is_relaxed || !inject)
        exit(EXIT_FAILURE);
    start();
    EXPECT(is_relaxed(registration_with_id(0)->data_lkey));
    EXPECT(!is_relaxed(verbs_nic.flush_result.lkey));
    inject("ibv_reg_mr", 0, EOPNOTSUPP);
    OK(gaspi_segment_alloc(1, SEGMENT_SIZE, GASPI_ALLOC_DEFAULT));
    EXPECT(!is_relaxed(registration_with_id(1)->data_lkey));

    static const char *const strict[][2] = {{"GASPI_VERBS_ORDER", "strict"},
                                            {"GASPI_VERBS_ORDER", "trust"},
                                            {"VERBS_CHECKER", "max_srq=0"},
                                            {"VERBS_CHECKER", "atomic_cap=0"}};
    for (size_t i = 0; i < COUNT_OF(strict); i++) {
        start_with(strict[i][0], strict[i][1]);
        EXPECT(!is_relaxed(registration_with_id(0)->data_lkey));
    }
}
