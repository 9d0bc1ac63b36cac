/* Jobs that test what is peculiar to verbs. They are linked with the runtime's insides, so that
 * they can look at connections and break them. scenarios.test starts them. */
#ifndef FARSIDE_TESTS_VERBS_SCENARIOS_H
#define FARSIDE_TESTS_VERBS_SCENARIOS_H

#include <GASPI.h>
#include <GASPI_Ext.h>
#include <stdbool.h>

#define EXPECT(condition) expect((condition), __FILE__, __LINE__, #condition)
#define OK(call) EXPECT((call) == GASPI_SUCCESS)
#define EVENTUALLY(condition)                                                                      \
    for (unsigned waited_ms = 0; !(condition); waited_ms += 10, nap(10))                           \
    expect(waited_ms < PATIENCE_MS, __FILE__, __LINE__, #condition)

enum { SEGMENT_SIZE = 64 << 10, PATIENCE_MS = 60000 };

extern gaspi_rank_t me, ranks;

void expect(bool holds, const char *file, int line, const char *what);
void nap(unsigned ms);
/* Initialises with the configuration as it stands. */
void join(void);
/* The same without a barrier, so that only the neighbours in the ring of watches connect. */
void join_alone(void);
/* Also creates segment 0. */
void start(void);
/* Both ranks call it. Each writes, reads and adds at the other, and checks the results. */
void exchange(gaspi_rank_t partner);
/* A bit for each corrupt rank. */
unsigned corrupt_ranks(void);
/* Rank 0 does the harm, which must cost only the connection between ranks 0 and 1 of three. */
void survive(void (*do_harm)(void));

void stranger(void);
void failed_link(void);
void failed_control(void);
void exited_unseen(void);
void reads_before_goodbye(void);
void first_read_during_loss(void);
void slow_drain(void);
void unannounced_death(void);
void cancelled_post(void);
void footprint(void);
void pinned_huge_pages(void);
void write_after_interrupted_term(void);
void giving_back(void);
void atomics_of_neighbours(void);
void flood_of_stopped(void);
void regions_beside_stopped(void);
/* These need verbs-fabrics.test. */
void path_attributes(void);
void large_job(void);
void first_contact(void);
void separate_partitions(void);
/* These need outage.test. */
void outage(void);
void dead_path(void);
void unresolved_link(void);
/* These need the checker. */
void relaxed_order(void);
void costs_of_calls(void);
void failed_init(void);
void fork_on_old_kernel(void);
void failed_resources(void);
void failed_request(void);
void shortage_at_first_contact(void);
void shortage_at_new_link(void);
void stalled_request(void);
void term_inside_a_post(void);
void link_ends_beside_poller(void);
void connection_in_a_flood(void);
void all_short(void);
void short_beside_stopped(void);
void death_while_short(void);
void unheard_closing(void);
void refusal_without_credits(void);
void both_accepted(void);
void term_beside_closing(void);
void eight_senders(void);

#endif
