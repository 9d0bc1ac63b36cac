#include "lib/coll/signature.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/log.h"
#include "lib/check/check_report.h"
#include "lib/state/runtime.h"

enum { PART_MAX = 48, DESCRIPTION_MAX = 4 * PART_MAX };

static const struct pattern_traits {
    const char *name;
    bool reduces, has_root;
} patterns[KIND_PATTERN_MASK + 1] = {
    [GASPIX_COLL_BARRIER] = {.name = "a barrier"},
    [GASPIX_COLL_BROADCAST] = {"a broadcast", .has_root = true},
    [GASPIX_COLL_REDUCE] = {"a reduce", .reduces = true, .has_root = true},
    [GASPIX_COLL_ALLREDUCE] = {"an allreduce", .reduces = true},
    [GASPIX_COLL_REDUCE_SCATTER] = {"a reduce-scatter", .reduces = true},
    [GASPIX_COLL_SCAN] = {"a scan", .reduces = true},
    [GASPIX_COLL_EXCLUSIVE_SCAN] = {"an exclusive scan", .reduces = true},
    [GASPIX_COLL_GATHER] = {"a gather", .has_root = true},
    [GASPIX_COLL_SCATTER] = {"a scatter", .has_root = true},
    [GASPIX_COLL_ALLGATHER] = {.name = "an allgather"},
    [GASPIX_COLL_ALLTOALL] = {.name = "an all-to-all"},
};

static const char *describe(struct signature signature, bool names_size, char text[DESCRIPTION_MAX])
{
    uint32_t kind = signature.kind;
    if (kind & KIND_HAS_OPERATOR) {
        (void)snprintf(text, DESCRIPTION_MAX,
                       "its own operator on %" PRIu64 " bytes in elements of %u", signature.size,
                       kind & (KIND_HAS_OPERATOR - 1));
        return text;
    }
    const struct pattern_traits *pattern = &patterns[kind & KIND_PATTERN_MASK];
    char size[PART_MAX] = "", operation[PART_MAX] = "", root[PART_MAX] = "";
    if ((kind & KIND_SIZES_DIFFER) && (kind & KIND_PATTERN_MASK) != GASPIX_COLL_ALLTOALL)
        (void)snprintf(size, PART_MAX, " of blocks whose sizes hash to %" PRIx64, signature.size);
    else if (signature.size || names_size)
        (void)snprintf(size, PART_MAX, " of %" PRIu64 " bytes", signature.size);
    if (pattern->reduces)
        (void)snprintf(operation, PART_MAX, " with %s on %s",
                       kernel_operation_name(kind >> KIND_OPERATION_SHIFT & 0xf),
                       kernel_type_name(kind >> KIND_TYPE_SHIFT & 0xf));
    if (pattern->has_root)
        (void)snprintf(root, PART_MAX, " with root %u", (gaspi_rank_t)(kind >> KIND_ROOT_SHIFT));
    (void)snprintf(text, DESCRIPTION_MAX, "%s%s%s%s",
                   pattern->name ? pattern->name : "another call", size, operation, root);
    return text;
}

void signatures_explain(struct signature one, struct signature other)
{
    char first[DESCRIPTION_MAX];
    char second[DESCRIPTION_MAX];
    bool names_size = one.kind == other.kind; /* even if it is 0 */
    log_line("the members of a collective disagree: one has %s, and another %s; pass the same "
             "arguments at all",
             describe(one, names_size, first), describe(other, names_size, second));
    if (runtime.is_checking)
        check_fail_call("is not the collective that another member has called");
}

void validity_fail(struct validity *ours, const struct validity *theirs)
{
    ours->has_failed = true;
    if (ours->other_kind)
        return;
    struct signature other = signatures_match(validity_own(ours), validity_own(theirs))
                                 ? validity_other(theirs)
                                 : validity_own(theirs);
    ours->other_size = other.size;
    ours->other_kind = other.kind & ((1U << KIND_BITS) - 1);
}
