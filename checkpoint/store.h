/* The saves in this rank's memory: two of each name. Any thread may call these. */
#ifndef FARSIDE_CHECKPOINT_STORE_H
#define FARSIDE_CHECKPOINT_STORE_H

#include <GASPI_types.h>
#include <stdatomic.h>

#include "checkpoint/format.h"

enum { SAVES_KEPT = 2 };

/* Where a part lies. It travels between ranks, and so has no padding. */
struct part_place {
    uint64_t size;
    uint64_t partner_offset; /* in the partner's replica; in the owner's it is 0 */
    uint32_t owner, partner; /* ranks of the job */
};

/* What one rank keeps of one save: its own part, and then those whose partner it is. It does not
 * change while it is in the store, but for `is_confirmed`. */
struct replica {
    struct save_label label;
    struct part_place *places; /* by member of the group that saved */
    char *bytes;
    size_t capacity;
    _Atomic bool is_confirmed; /* the save has succeeded, or is as safe as one that has */
    _Atomic unsigned holders;
};

struct shelf;

/* The shelf of that name, which lasts until store_close. NULL without memory. */
struct shelf *store_shelf(const char *name);
void store_close(void);

/* Holds the shelf's replicas, the latest first. Missing ones are NULL. */
void shelf_hold(struct shelf *shelf, struct replica *replicas[SAVES_KEPT]);
/* Adds a hold. On a full shelf the oldest replica goes. */
void shelf_add(struct shelf *shelf, struct replica *replica);
/* Ends the shelf's hold, if it has one. */
void shelf_remove(struct shelf *shelf, struct replica *replica);
/* The saves in files that the last load to reject any has passed over. */
struct serial_range shelf_rejected(struct shelf *shelf);
void shelf_set_rejected(struct shelf *shelf, struct serial_range rejected);

/* With one hold, and room for `size` bytes. NULL without memory. */
struct replica *replica_create(unsigned members, size_t size);
/* Keeps the first bytes. False without memory. */
bool replica_resize(struct replica *replica, size_t size);
/* Swaps in the pages of a replica that has left its shelf, if nobody else holds that and they
 * suffice for `size` bytes. Fresh pages would cost more than the copy into them. */
void replica_recycle(struct replica *replica, struct replica *old, size_t size);
/* Ends a hold, unless the pointer is NULL, and sets it to NULL. */
void replica_drop(struct replica **replica);

#endif
