#include "stats/counters.h"

#include <PGASPI.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "lib/state/runtime.h"
#include "stats/profile.h"
#include "stats/wrap.h"

enum { LINE_SIZE = 80 };

/* A counter is the sum over these shards and those of the profile. All accesses are relaxed, as
 * no other data depends on them. */
static struct counter_shard {
    _Alignas(CACHE_LINE) _Atomic uint64_t values[TIME_IN_BARRIER];
    struct call_account accounts[BLOCKING_CALL_COUNT];
} shards[SHARDS];

/* The sums at the last reset, which so takes nothing from the profile or from other counters. */
static _Atomic uint64_t origins[COUNTER_COUNT];

static struct fast_clock call_clock;

_Atomic bool statistics_are_paused;

static void add(_Atomic uint64_t *sum, uint64_t amount)
{
    atomic_fetch_add_explicit(sum, amount, memory_order_relaxed);
}

static unsigned own_shard(void)
{
    static _Atomic unsigned threads;
    static THREAD_LOCAL unsigned own; /* 1 + its index */
    if (UNLIKELY(!own))
        own = threads++ % SHARDS + 1;
    return own - 1;
}

/* NULL without a profile. */
static struct profile_shard *shared_shard(unsigned index)
{
    struct profile_head *head = profile;
    if (!head)
        return NULL;
    if (UNLIKELY(!(head->used_shards >> index & 1)))
        head->used_shards |= UINT64_C(1) << index;
    return profile_shard_at(head, runtime.job.rank_count, index);
}

void counter_add(enum counter counter, uint64_t amount)
{
    if (!statistics_are_paused)
        add(&shards[own_shard()].values[counter], amount);
}

void counter_add_bytes(enum traffic traffic, gaspi_rank_t rank, uint64_t size)
{
    if (statistics_are_paused || size == 0)
        return;
    if (traffic != TRAFFIC_PASSIVE)
        counter_add(traffic == TRAFFIC_READ ? BYTES_READ : BYTES_WRITTEN, size);
    struct profile_shard *shared = shared_shard(own_shard());
    if (shared && rank < runtime.job.rank_count)
        add(&shared->bytes[rank][traffic], size);
}

struct call_timer call_timer_start(enum blocking_call call)
{
    if (statistics_are_paused)
        return (struct call_timer){0};
    struct profile_shard *shared = shared_shard(own_shard());
    struct call_account *account =
        (shared ? shared->accounts : shards[own_shard()].accounts) + call;
    uint64_t now = fast_clock_read(&call_clock);
    atomic_store_explicit(&account->open_since, now, memory_order_relaxed);
    return (struct call_timer){account, now};
}

void call_timer_stop(struct call_timer timer)
{
    if (!timer.account)
        return;
    uint64_t now = fast_clock_read(&call_clock);
    add(&timer.account->time, larger(now, timer.began) - timer.began);
    add(&timer.account->calls, 1);
    atomic_store_explicit(&timer.account->open_since, 0, memory_order_relaxed);
}

void counters_share(uint64_t began)
{
    fast_clock_calibrate(&call_clock);
    profile_start(&call_clock, began, own_shard());
    for (unsigned index = 0; profile && index < SHARDS; index++) {
        for (size_t call = 0; call < BLOCKING_CALL_COUNT; call++) {
            struct call_account *early = &shards[index].accounts[call];
            if (!early->calls)
                continue;
            struct call_account *shared = &shared_shard(index)->accounts[call];
            add(&shared->calls, atomic_exchange(&early->calls, 0));
            add(&shared->time, atomic_exchange(&early->time, 0));
        }
    }
}

static bool is_time(gaspi_statistic_counter_t counter)
{
    return counter >= LATER_CALLS ? (counter - LATER_CALLS) % 2 == 1
                                  : counter >= TIME_IN_BARRIER && counter <= TIME_WAITING;
}

/* What a shard's accounts add to a counter from TIME_IN_BARRIER on. */
static uint64_t part_of(gaspi_statistic_counter_t counter, const struct call_account *accounts)
{
    if (counter == TIME_WAITING) {
        uint64_t sum = 0;
        for (size_t call = 0; call < BLOCKING_CALL_COUNT; call++)
            sum += accounts[call].time;
        return sum;
    }
    size_t call = counter >= LATER_CALLS   ? LATER_CALLS - FIRST_CALLS + (counter - LATER_CALLS) / 2
                  : counter >= FIRST_CALLS ? counter - FIRST_CALLS
                                           : counter - TIME_IN_BARRIER;
    return is_time(counter) ? accounts[call].time : accounts[call].calls;
}

static uint64_t total_of(gaspi_statistic_counter_t counter)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < SHARDS; i++) {
        if (counter < TIME_IN_BARRIER) {
            sum += shards[i].values[counter];
            continue;
        }
        sum += part_of(counter, shards[i].accounts);
        if (profile && profile->used_shards >> i & 1)
            sum += part_of(counter, shared_shard(i)->accounts);
    }
    return sum;
}

static uint64_t sum_of(gaspi_statistic_counter_t counter)
{
    uint64_t origin = origins[counter];
    return larger(total_of(counter), origin) - origin;
}

static uint64_t unit_of(gaspi_statistic_counter_t counter)
{
    return is_time(counter) ? MILLISECOND : 1;
}

REPLACES(gaspi_statistic_counter_get);
gaspi_return_t pgaspi_statistic_counter_get(gaspi_statistic_counter_t counter,
                                            gaspi_number_t argument, unsigned long *value)
{
    gaspi_return_t status = real_pgaspi_statistic_counter_get(counter, argument, value);
    if (status == GASPI_SUCCESS)
        *value = sum_of(counter) / unit_of(counter);
    return status;
}

REPLACES(gaspi_statistic_counter_get_f);
gaspi_return_t pgaspi_statistic_counter_get_f(gaspi_statistic_counter_t counter,
                                              gaspi_number_t argument, float *value)
{
    gaspi_return_t status = real_pgaspi_statistic_counter_get_f(counter, argument, value);
    if (status == GASPI_SUCCESS)
        *value = (float)((double)sum_of(counter) / (double)unit_of(counter));
    return status;
}

REPLACES(gaspi_statistic_counter_reset);
gaspi_return_t pgaspi_statistic_counter_reset(gaspi_statistic_counter_t counter)
{
    gaspi_return_t status = real_pgaspi_statistic_counter_reset(counter);
    if (status == GASPI_SUCCESS)
        origins[counter] = total_of(counter);
    return status;
}

REPLACES(gaspi_statistic_verbosity_level);
gaspi_return_t pgaspi_statistic_verbosity_level(gaspi_number_t level)
{
    statistics_are_paused = level == 0;
    return real_pgaspi_statistic_verbosity_level(level);
}

/* One write keeps the ranks' tables apart, and takes no lock that a signal may have interrupted. */
REPLACES(gaspi_statistic_print_counters);
void pgaspi_statistic_print_counters(void)
{
    int cause = errno;
    real_pgaspi_statistic_print_counters();
    gaspi_rank_t own_rank;
    int rank = pgaspi_proc_rank(&own_rank) == GASPI_SUCCESS ? own_rank : -1;
    char table[COUNTER_COUNT * LINE_SIZE];
    char *end = table;
    for (gaspi_statistic_counter_t counter = 0; counter < COUNTER_COUNT; counter++) {
        gaspi_statistic_argument_t argument;
        gaspi_string_t name;
        gaspi_string_t description;
        gaspi_number_t level;
        pgaspi_statistic_counter_info(counter, &argument, &name, &description, &level);
        unsigned long sum = sum_of(counter);
        if (counter >= FIRST_CALLS && sum == 0)
            continue;
        if (is_time(counter))
            end += snprintf(end, LINE_SIZE, "farside: rank %d: %-23s %8lu.%03lu ms\n", rank, name,
                            sum / MILLISECOND, sum % MILLISECOND / MICROSECOND);
        else
            end += snprintf(end, LINE_SIZE, "farside: rank %d: %-23s %12lu\n", rank, name, sum);
    }
    (void)TEMP_FAILURE_RETRY(write(STDERR_FILENO, table, (size_t)(end - table)));
    errno = cause;
}
