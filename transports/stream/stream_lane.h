/* Turns writes, reads and commands into frames, and releases their completions. */
#ifndef FARSIDE_STREAM_LANE_H
#define FARSIDE_STREAM_LANE_H

#include "transports/stream/link.h"

static inline struct stream_lane *stream_lane_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct stream_lane, lane);
}

/* False without memory. */
bool stream_lane_open(struct stream *stream, const struct lane *initial);
/* Before the links are freed. Accepts NULL. */
void stream_lane_close(struct stream_lane *lane);
gaspi_return_t stream_lane_post(struct stream_lane *lane, const struct request *request);
void stream_lane_flush(struct stream_lane *lane, struct completion *completion);
gaspi_return_t stream_flush_remote(struct stream *stream, const struct request *request);
void stream_lane_progress(struct stream_lane *lane);
bool stream_lane_is_pending(struct stream_lane *lane, gaspi_rank_t rank);

#endif
