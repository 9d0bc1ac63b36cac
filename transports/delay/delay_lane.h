/* Holds requests back for a random time, and so reorders lanes, peers, messages and reads. A held
 * write reads its source only when it is forwarded. Where completed writes need not be visible,
 * some are instead copied, completed by the next flush, and forwarded late. */
#ifndef FARSIDE_DELAY_LANE_H
#define FARSIDE_DELAY_LANE_H

#include "transports/delay/wrapper.h"

/* NULL without memory. The caller fills in `inner`. */
struct delay_lane *delay_lane_open(struct wrapper *wrapper, const struct lane *initial);
/* After the inner transport is closed. */
void delay_lane_close(struct delay_lane *lane);

/* For writes, reads, commands and messages. */
gaspi_return_t delay_lane_post(struct delay_lane *lane, const struct request *request);
void delay_lane_flush(struct delay_lane *lane, struct completion *completion);
/* Forwards the requests that are due, and releases completions. */
void delay_lane_progress(struct delay_lane *lane);
/* The same for all lanes, on the progress thread. */
void delay_lanes_progress(struct progress_task *timer);

/* What the lanes hold. */
struct holdings {
    const struct region *region; /* asked for */
    bool uses_region, has_waiting;
    uint64_t oldest_buffered; /* serial number; UINT64_MAX for none */
};

/* With a region, which is being deleted, it also tells the observer. */
struct holdings delay_lanes_survey(struct wrapper *wrapper, const struct region *region);

#endif
