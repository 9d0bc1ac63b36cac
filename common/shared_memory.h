/* Memory that neighbours can map. It has no name, so it vanishes with its last user. It is a memfd,
 * or System V memory where `ulimit -f` or `ulimit -n` leaves no room for that. */
#ifndef FARSIDE_SHARED_MEMORY_H
#define FARSIDE_SHARED_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HUGE_PAGE = 2 << 20 };

/* Valid while the owner keeps `fd` open, or System V memory mapped. */
struct shared_handle {
    uint64_t inode; /* tells the memory from a later one with the same descriptor or id */
    int32_t pid;    /* 0 if `fd` is this process's own */
    int32_t fd;     /* if negative, the complement of a System V id */
};

/* Both return the zero-filled or shared mapping, for munmap, or NULL with errno set. Attaching a
 * memfd goes through /proc, which sandboxes may hide. */
void *shared_create(const char *purpose, size_t size, struct shared_handle *handle);
void *shared_attach(const struct shared_handle *handle, size_t size);
/* Leaves out the first `skipped` bytes, which are whole pages. */
void *shared_attach_from(const struct shared_handle *handle, size_t size, size_t skipped);

/* For a handle that could be attached: whether its pid names the owner in this PID namespace. */
bool shared_shows_owner(const struct shared_handle *handle);
/* For the owner: another descriptor of the memfd, to pass on. -1 with errno set on failure. */
int shared_duplicate(const struct shared_handle *handle);

/* Gives whole pages back to the system, whoever still maps them. */
void shared_discard(void *start, size_t size);
/* Merges whole huge pages' worth, on the NUMA nodes where they are. Each needs a small page that is
 * present, and none that is pinned. False, with errno, unless all are huge afterwards. */
bool shared_collapse(void *start, size_t size);

#endif
