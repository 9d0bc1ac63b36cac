/* A team's collectives run on channels, each of which takes them one after the other. */
#ifndef FARSIDE_CHANNEL_H
#define FARSIDE_CHANNEL_H

#include <stdbool.h>
#include <stdint.h>

enum channel {
    /* On these two, members that disagree on the pattern or the sizes do not stay in step. */
    CHANNEL_TRANSFER, /* gaspix_broadcast and its like */
    CHANNEL_GENERAL,  /* gaspix_collective */
    CHANNEL_REDUCE,
    CHANNEL_SEGMENT,
    CHANNEL_BARRIER,
    CHANNEL_SHRINK, /* only a lock */
    CHANNEL_COUNT,
    /* For what prepares the other channels, in the node-shared area and with UCC. */
    CHANNEL_OF_SETUP = CHANNEL_SHRINK,
};

enum {
    MIXED_CHANNELS = CHANNEL_REDUCE, /* so many carry more than one pattern */
    DATA_CHANNELS = CHANNEL_BARRIER, /* so many move data */
    ENGINE_CHANNELS = CHANNEL_SHRINK,
    /* The first collective on a mixed channel begins with a barrier, and so does each that many
     * later. That bounds how far a member can run ahead, and so the messages kept for the others.
     */
    BARRIER_INTERVAL = 256,
};

/* Messages match by tag and sender. Each channel is its own tag for data. */
enum {
    TAG_AREA_SETUP = ENGINE_CHANNELS,
    FIRST_GRANT_TAG,                                     /* one for each channel with data */
    FIRST_OFFLOAD_TAG = FIRST_GRANT_TAG + DATA_CHANNELS, /* one for each channel */
    COLL_TAGS = FIRST_OFFLOAD_TAG + ENGINE_CHANNELS,
};

/* A *serial* numbers the collectives of a channel from 1. */
#define NO_SERIAL UINT64_MAX

#endif
