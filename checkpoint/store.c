#include "checkpoint/store.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/common.h"
#include "common/settings.h"

enum { LEAST_FOR_HUGE_PAGES = 32 << 20 }; /* from here on, malloc gives a mapping of its own */

struct shelf {
    struct shelf *next;
    char name[NAME_ROOM];
    struct replica *latest, *previous;
    struct serial_range rejected;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shelf *shelves;

struct shelf *store_shelf(const char *name)
{
    pthread_mutex_lock(&lock);
    struct shelf *shelf = shelves;
    while (shelf && strcmp(shelf->name, name) != 0)
        shelf = shelf->next;
    if (!shelf && (shelf = calloc(1, sizeof *shelf))) {
        memcpy(shelf->name, name, strnlen(name, NAME_ROOM - 1));
        shelf->next = shelves;
        shelves = shelf;
    }
    pthread_mutex_unlock(&lock);
    return shelf;
}

void store_close(void)
{
    while (shelves) {
        struct shelf *shelf = shelves;
        shelves = shelf->next;
        replica_drop(&shelf->latest);
        replica_drop(&shelf->previous);
        free(shelf);
    }
}

static struct replica *hold(struct replica *replica)
{
    if (replica)
        replica->holders++;
    return replica;
}

void shelf_hold(struct shelf *shelf, struct replica *replicas[SAVES_KEPT])
{
    pthread_mutex_lock(&lock);
    replicas[0] = hold(shelf->latest);
    replicas[1] = hold(shelf->previous);
    pthread_mutex_unlock(&lock);
}

static bool is_later(const struct replica *replica, const struct replica *other)
{
    return !other || replica->label.serial > other->label.serial;
}

void shelf_add(struct shelf *shelf, struct replica *replica)
{
    pthread_mutex_lock(&lock);
    if (is_later(replica, shelf->previous)) {
        replica_drop(&shelf->previous);
        shelf->previous = hold(replica);
    }
    if (is_later(replica, shelf->latest)) {
        shelf->previous = shelf->latest;
        shelf->latest = replica;
    }
    pthread_mutex_unlock(&lock);
}

void shelf_remove(struct shelf *shelf, struct replica *replica)
{
    pthread_mutex_lock(&lock);
    if (shelf->latest == replica) {
        shelf->latest = shelf->previous;
        shelf->previous = replica;
    }
    if (shelf->previous == replica)
        replica_drop(&shelf->previous);
    pthread_mutex_unlock(&lock);
}

struct serial_range shelf_rejected(struct shelf *shelf)
{
    pthread_mutex_lock(&lock);
    struct serial_range rejected = shelf->rejected;
    pthread_mutex_unlock(&lock);
    return rejected;
}

void shelf_set_rejected(struct shelf *shelf, struct serial_range rejected)
{
    pthread_mutex_lock(&lock);
    shelf->rejected = rejected;
    pthread_mutex_unlock(&lock);
}

struct replica *replica_create(unsigned members, size_t size)
{
    struct replica *replica = calloc(1, sizeof *replica);
    if (!replica)
        return NULL;
    replica->holders = 1;
    replica->places = calloc(members, sizeof *replica->places);
    /* The partner's part most likely has the same size, and a later move would split huge pages. */
    if (replica->places && (replica_resize(replica, 2 * size) || replica_resize(replica, size)))
        return replica;
    free(replica->places);
    free(replica);
    return NULL;
}

/* The kernel's copy to a partner pins each page. The advice covers the whole mapping, which realloc
 * could not move if it were split. */
static void ask_for_huge_pages(char *bytes, size_t size)
{
    size_t lead = (uintptr_t)bytes % (size_t)getpagesize();
    if (size >= LEAST_FOR_HUGE_PAGES && setting_number(SETTING_HUGE_PAGES))
        (void)madvise(bytes - lead, lead + malloc_usable_size(bytes), MADV_HUGEPAGE);
}

bool replica_resize(struct replica *replica, size_t size)
{
    size = larger(size, 1);
    if (size == replica->capacity)
        return true;
    char *bytes = realloc(replica->bytes, size);
    if (!bytes)
        return false;
    ask_for_huge_pages(bytes, size);
    replica->bytes = bytes;
    replica->capacity = size;
    return true;
}

void replica_recycle(struct replica *replica, struct replica *old, size_t size)
{
    if (old->holders != 1 || old->capacity < size)
        return;
    free(replica->bytes);
    replica->bytes = old->bytes;
    replica->capacity = old->capacity;
    old->bytes = NULL;
    old->capacity = 0;
}

void replica_drop(struct replica **replica)
{
    if (*replica && --(*replica)->holders == 0) {
        free((*replica)->places);
        free((*replica)->bytes);
        free(*replica);
    }
    *replica = NULL;
}
