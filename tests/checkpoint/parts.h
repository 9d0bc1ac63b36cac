/* Saves whose every byte follows from the version and the member. The samples hold these bytes, so
 * the formulas stay as they are. */
#ifndef FARSIDE_TESTS_CHECKPOINT_PARTS_H
#define FARSIDE_TESTS_CHECKPOINT_PARTS_H

#include <GASPIX_Recovery.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition),            \
                    gaspix_abort(EXIT_FAILURE)))
#define OK(call) CHECK((call) == GASPI_SUCCESS)

static gaspi_rank_t me, ranks;
static size_t unit = 100;

static inline void start(void)
{
    OK(gaspi_proc_init(GASPI_BLOCK));
    OK(gaspi_proc_rank(&me));
    OK(gaspi_proc_num(&ranks));
}

/* At most 8 units. Member 2's is empty. */
static inline size_t size_of(unsigned long version, unsigned member)
{
    return member == 2 ? 0 : unit * (1 + version % 3 + member % 4) + member;
}

static inline unsigned char byte_of(unsigned long version, unsigned member, size_t at)
{
    return (unsigned char)(version * 31 + member * 17UL + at % 251);
}

/* Valid until the next call. */
static inline unsigned char *part_of(unsigned long version, unsigned member)
{
    static unsigned char *data;
    CHECK(data || (data = malloc(8 * unit)));
    for (size_t at = 0, size = size_of(version, member); at < size; at++)
        data[at] = byte_of(version, member, at);
    return data;
}

static inline gaspi_return_t save(unsigned long version)
{
    return gaspix_checkpoint_save("state", part_of(version, me), size_of(version, me), version,
                                  GASPI_GROUP_ALL, GASPI_BLOCK);
}

/* Loads and checks one part. Gives the version, or 0 for GASPI_ERROR. */
static inline unsigned long load(unsigned member, gaspi_number_t *members, gaspi_group_t group)
{
    unsigned char *data = calloc(8, unit);
    gaspi_size_t size = 8 * unit;
    unsigned long version = 0;
    gaspi_return_t status = gaspix_checkpoint_load("state", (gaspi_rank_t)member, data, &size,
                                                   &version, members, group, GASPI_BLOCK);
    CHECK(status == GASPI_ERROR || (status == GASPI_SUCCESS && size == size_of(version, member)));
    for (size_t at = 0; at < 8 * unit; at++)
        CHECK(data[at] == (version && at < size ? byte_of(version, member, at) : 0));
    free(data);
    return version;
}

/* The same for all parts, which must be of one version at all members. */
static inline unsigned long load_all(gaspi_group_t group)
{
    gaspi_number_t members = 0;
    unsigned long version = load(0, &members, group), highest;
    for (unsigned turn = 0; turn < members; turn++)
        CHECK(load((me + turn) % members, NULL, group) == version);
    OK(gaspi_allreduce(&version, &highest, 1, GASPI_OP_MAX, GASPI_TYPE_ULONG, group, GASPI_BLOCK));
    CHECK(version == highest);
    return version;
}

#endif
