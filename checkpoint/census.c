#include "checkpoint/census.h"

#include <stdlib.h>

#include "common/log.h"

static int by_rank(const void *first, const void *second)
{
    return *(const gaspi_rank_t *)first - *(const gaspi_rank_t *)second;
}

unsigned census_find(const struct census *census, unsigned rank)
{
    const gaspi_rank_t *found = bsearch(&(gaspi_rank_t){(gaspi_rank_t)rank}, census->ranks,
                                        census->count, sizeof *found, by_rank);
    return found ? (unsigned)(found - census->ranks) : NO_MEMBER;
}

static const char *difference(const struct census_entry *a, const struct census_entry *b)
{
    if (a->is_save != b->is_save)
        return "whether to save or to load";
    if (a->name_hash != b->name_hash)
        return "the name";
    if (a->version != b->version)
        return "the version";
    return a->has_files != b->has_files ? "whether GASPI_CHECKPOINT_DIR is set" : NULL;
}

bool census_agrees(const struct census *census, const char *name)
{
    for (unsigned member = 0; member < census->count; member++) {
        const char *what = difference(&census->entries[census->index], &census->entries[member]);
        if (what) {
            log_line("checkpoint \"%s\": this rank and rank %u disagree on %s; give all members "
                     "the same",
                     name, census->ranks[member], what);
            return false;
        }
    }
    return true;
}

bool census_keeps(const struct census *census, unsigned member, const struct save_label *label)
{
    for (unsigned age = 0; member != NO_MEMBER && age < SAVES_KEPT; age++)
        if (labels_are_equal(&census->entries[member].kept[age], label))
            return true;
    return false;
}

unsigned census_source(const struct census *census, const struct save_label *label,
                       const struct part_place *place)
{
    unsigned owner = census_find(census, place->owner);
    if (census_keeps(census, owner, label))
        return owner;
    unsigned partner = census_find(census, place->partner);
    return census_keeps(census, partner, label) ? partner : NO_MEMBER;
}

bool census_is_whole(const struct census *census, const struct save_label *label,
                     const struct part_place *places)
{
    for (unsigned part = 0; part < label->members; part++)
        if (census_source(census, label, &places[part]) == NO_MEMBER)
            return false;
    return true;
}

bool census_upholds(const struct census *census, const struct replica *latest,
                    const struct replica *previous)
{
    const struct save_label *label = &latest->label;
    for (unsigned member = 0; member < census->count; member++)
        if (census->entries[member].is_latest_confirmed &&
            labels_are_equal(&census->entries[member].kept[0], label))
            return true;
    /* A save succeeds nowhere before each of its members has its replica. */
    for (unsigned part = 0; part < label->members; part++) {
        unsigned owner = census_find(census, latest->places[part].owner);
        if (owner != NO_MEMBER && !census_keeps(census, owner, label))
            return false;
    }
    /* It may have succeeded at a rank that is not here. */
    return census_is_whole(census, label, latest->places) || !previous ||
           !census_is_whole(census, &previous->label, previous->places);
}
