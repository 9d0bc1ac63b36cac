/* The list of topics, each of which is a file with a table of tests. */
#include <stdio.h>
#include <string.h>

#include "tests/suite/harness.h"

enum { CATALOGUE_MAX = 512 };

extern const struct test arguments_tests[];
extern const struct test local_tests[];
extern const struct test segments_tests[];
extern const struct test bound_tests[];
extern const struct test file_segments_tests[];
extern const struct test queues_tests[];
extern const struct test transfers_tests[];
extern const struct test ordering_tests[];
extern const struct test notifications_tests[];
extern const struct test tags_tests[];
extern const struct test events_tests[];
extern const struct test atomics_tests[];
extern const struct test stripes_tests[];
extern const struct test shapes_tests[];
extern const struct test request_order_tests[];
extern const struct test accumulates_tests[];
extern const struct test counts_tests[];
extern const struct test locks_tests[];
extern const struct test refusals_tests[];
extern const struct test request_deletions_tests[];
extern const struct test request_failures_tests[];
extern const struct test inboxes_tests[];
extern const struct test passive_tests[];
extern const struct test pairs_tests[];
extern const struct test groups_tests[];
extern const struct test barriers_tests[];
extern const struct test reductions_tests[];
extern const struct test operators_tests[];
extern const struct test moves_tests[];
extern const struct test patterns_tests[];
extern const struct test descriptions_tests[];
extern const struct test background_tests[];
extern const struct test disagreements_tests[];
extern const struct test interruptions_tests[];
extern const struct test plans_tests[];
extern const struct test random_plans_tests[];
extern const struct test timeouts_tests[];
extern const struct test random_tests[];
extern const struct test gpu_tests[];
extern const struct test resources_tests[];
extern const struct test limits_tests[];
extern const struct test traffic_tests[];
extern const struct test topologies_tests[];
extern const struct test lifecycle_tests[];
extern const struct test teardown_tests[];
extern const struct test cancellation_tests[];
extern const struct test failures_tests[];
extern const struct test shrink_tests[];
extern const struct test checkpoints_tests[];
extern const struct test chaos_tests[];

static const struct topic {
    const char *name;
    const struct test *tests; /* ends with an empty one */
} topics[] = {
    {"arguments", arguments_tests},
    {"local", local_tests},
    {"segments", segments_tests},
    {"bound", bound_tests},
    {"file_segments", file_segments_tests},
    {"queues", queues_tests},
    {"transfers", transfers_tests},
    {"ordering", ordering_tests},
    {"notifications", notifications_tests},
    {"tags", tags_tests},
    {"events", events_tests},
    {"atomics", atomics_tests},
    {"shapes", shapes_tests},
    {"request_order", request_order_tests},
    {"accumulates", accumulates_tests},
    {"counts", counts_tests},
    {"locks", locks_tests},
    {"refusals", refusals_tests},
    {"request_deletions", request_deletions_tests},
    {"request_failures", request_failures_tests},
    {"inboxes", inboxes_tests},
    {"passive", passive_tests},
    {"pairs", pairs_tests},
    {"stripes", stripes_tests},
    {"groups", groups_tests},
    {"barriers", barriers_tests},
    {"reductions", reductions_tests},
    {"operators", operators_tests},
    {"moves", moves_tests},
    {"patterns", patterns_tests},
    {"descriptions", descriptions_tests},
    {"background", background_tests},
    {"disagreements", disagreements_tests},
    {"interruptions", interruptions_tests},
    {"plans", plans_tests},
    {"random_plans", random_plans_tests},
    {"timeouts", timeouts_tests},
    {"random", random_tests},
    {"gpu", gpu_tests},
    {"resources", resources_tests},
    {"limits", limits_tests},
    {"traffic", traffic_tests},
    {"topologies", topologies_tests},
    {"lifecycle", lifecycle_tests},
    {"teardown", teardown_tests},
    {"cancellation", cancellation_tests},
    {"failures", failures_tests},
    {"shrink", shrink_tests},
    {"checkpoints", checkpoints_tests},
    {"chaos", chaos_tests},
};

struct entry catalogue[CATALOGUE_MAX];
size_t catalogue_size;

void catalogue_load(void)
{
    for (const struct topic *topic = topics; topic < topics + COUNT(topics); topic++) {
        for (const struct test *test = topic->tests; test->name; test++) {
            EXPECT(catalogue_size < CATALOGUE_MAX);
            struct entry *entry = &catalogue[catalogue_size++];
            entry->test = test;
            entry->topic = topic->name;
            EXPECT(snprintf(entry->name, TEST_NAME_MAX, "%s.%s", topic->name, test->name) <
                   TEST_NAME_MAX);
        }
    }
}

struct entry *catalogue_find(const char *name)
{
    for (size_t i = 0; i < catalogue_size; i++)
        if (strcmp(catalogue[i].name, name) == 0)
            return &catalogue[i];
    return NULL;
}
