/* What the members tell each other at the start of a save or load, and what follows from it. */
#ifndef FARSIDE_CHECKPOINT_CENSUS_H
#define FARSIDE_CHECKPOINT_CENSUS_H

#include "checkpoint/store.h"

/* It travels between ranks, and so has no padding. */
struct census_entry {
    /* All members must agree on these. */
    uint64_t name_hash, version;
    uint16_t is_save, has_files;

    uint16_t has_failed; /* in the directory, and has logged that */
    uint16_t is_latest_confirmed;
    uint32_t member, wants_data; /* of a load */
    uint32_t host, unused;
    uint64_t size;             /* a save's, or a load's room */
    uint64_t least_serial, id; /* for a save */
    struct save_label kept[SAVES_KEPT];
};

struct census {
    unsigned count, index;        /* of the members, and this rank's place among them */
    gaspi_rank_t *ranks;          /* ascending */
    struct census_entry *entries; /* by member */
};

enum { NO_MEMBER = MEMBERS_MAX + 1 };

/* The rank's place in the group, or NO_MEMBER. */
unsigned census_find(const struct census *census, unsigned rank);
/* False, after a line, if the members are not all in the same call. */
bool census_agrees(const struct census *census, const char *name);
/* Whether that member, which may be NO_MEMBER, has a replica of the save. */
bool census_keeps(const struct census *census, unsigned member, const struct save_label *label);
/* A member that has the part, or NO_MEMBER. The owner comes first. */
unsigned census_source(const struct census *census, const struct save_label *label,
                       const struct part_place *place);
/* Whether the members have all parts among them. */
bool census_is_whole(const struct census *census, const struct save_label *label,
                     const struct part_place *places);
/* For a rank that has all its data of a save, but has not seen that save succeed: whether the next
 * save has to keep that one, and not the previous one, which may be NULL. */
bool census_upholds(const struct census *census, const struct replica *latest,
                    const struct replica *previous);

#endif
