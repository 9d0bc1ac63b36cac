#include "lib/plan/plan_table.h"

#include "common/shortage.h"
#include "lib/plan/step_list.h"
#include "lib/plan/target_watch.h"
#include "lib/rma/request/follower.h"
#include "lib/state/refusal.h"

struct plan_table *_Atomic plan_table;

/* A plan's lock comes before this one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned first_free; /* no lower index is */
static unsigned suspended;  /* creations */
static _Atomic unsigned long last_number;

struct comm_plan *plans_find_listed(unsigned index)
{
    struct plan_table *table = plan_table;
    uint64_t mask = UINT64_MAX << index % 64;
    for (unsigned word = index / 64; table && word * 64 < table->used; word++, mask = UINT64_MAX) {
        uint64_t bits = table->listed[word] & mask;
        if (bits)
            return table->by_index[word * 64 + (unsigned)__builtin_ctzl(bits)];
    }
    return NULL;
}

static gaspi_return_t take_free(struct comm_plan **taken)
{
    struct plan_table *table = plan_table;
    if (!table && !(table = calloc(1, sizeof *table)))
        return out_of_memory("a plan");
    plan_table = table;
    while (first_free < table->used && table->by_index[first_free]->is_taken)
        first_free++;
    if (first_free == PLAN_MAX)
        return REFUSAL(GASPI_ERROR, "all %d plans exist already", PLAN_MAX);
    if (first_free == table->used) {
        struct comm_plan *plan = aligned_alloc(CACHE_LINE, sizeof *plan);
        if (!plan)
            return out_of_memory("a plan");
        *plan = (struct comm_plan){.index = first_free};
        table->by_index[first_free] = plan;
        table->used++;
    }
    *taken = table->by_index[first_free];
    (*taken)->is_taken = true;
    return GASPI_SUCCESS;
}

gaspi_return_t plan_allocate(struct comm_plan **made)
{
    struct comm_plan *plan = NULL;
    pthread_mutex_lock(&lock);
    gaspi_return_t status = take_free(&plan);
    pthread_mutex_unlock(&lock);
    if (!plan)
        return status;
    plan_lock(plan);
    plan->is_broken = plan->is_agreeing = false;
    plan->expects_wait = false;
    plan->result = GASPI_SUCCESS;
    plan->eq = GASPIX_EQ_NONE;
    plan->runs = 0;
    *made = plan;
    return GASPI_SUCCESS;
}

void plan_assign_handle(struct comm_plan *plan)
{
    plan->handle = ++last_number * PLAN_MAX + plan->index;
}

void plan_suspend_creation(struct comm_plan *plan, uint64_t hash)
{
    pthread_mutex_lock(&lock);
    plan->creation = hash;
    suspended++;
    pthread_mutex_unlock(&lock);
}

struct comm_plan *plan_resume_creation(uint64_t hash)
{
    struct comm_plan *found = NULL;
    pthread_mutex_lock(&lock);
    for (unsigned index = 0; suspended && !found && index < plan_table->used; index++) {
        if (plan_table->by_index[index]->creation == hash) {
            found = plan_table->by_index[index];
            found->creation = 0;
            suspended--;
        }
    }
    pthread_mutex_unlock(&lock);
    if (found)
        plan_lock(found);
    return found;
}

void plan_free(struct comm_plan *plan)
{
    if (plan->list)
        step_list_destroy(plan->list);
    if (plan->event)
        event_free(plan->event);
    plan->list = NULL;
    plan->event = NULL;
    pthread_mutex_lock(&lock);
    plan->is_taken = false;
    first_free = (unsigned)smaller(first_free, plan->index);
    pthread_mutex_unlock(&lock);
}

void plans_stop(void)
{
    for (unsigned index = 0; plan_table && index < plan_table->used; index++)
        if (plan_table->by_index[index]->list)
            step_list_end_collectives(plan_table->by_index[index]->list);
}

void plans_close(void)
{
    struct plan_table *table = atomic_exchange(&plan_table, NULL);
    for (unsigned index = 0; table && index < table->used; index++) {
        plan_free(table->by_index[index]);
        free(table->by_index[index]);
    }
    free(table);
    target_watches_close();
    first_free = suspended = 0;
    followers_poll_plans = NULL;
}
