#include "lib/check/lateness.h"

#include <stdlib.h>

#include "lib/state/runtime.h"
#include "transports/delay/delay_options.h"

#define FIRST_PHASE (150 * MILLISECOND)
#define PERIOD (500 * MILLISECOND)
#define LATE_PHASE (100 * MILLISECOND) /* of each period */
/* A write that nothing announces is the latest, so that all else can overtake it. */
#define PLAIN_DELAY (30 * MILLISECOND)
#define ANNOUNCED_DELAY (10 * MILLISECOND)
#define SHORT_DELAY (100 * MICROSECOND)

static unsigned short generators[LANE_COUNT][3];
static _Atomic uint64_t first_post;

void lateness_start(uint64_t seed)
{
    first_post = 0;
    for (unsigned queue = 0; queue < LANE_COUNT; queue++) {
        uint64_t state =
            (seed << 24 | (uint64_t)runtime.job.rank << 8 | queue) * UINT64_C(0x9e3779b97f4a7c15);
        state >>= 16;
        memcpy(generators[queue], &state, sizeof generators[queue]);
    }
}

static bool is_late_phase(void)
{
    uint64_t now = clock_now();
    atomic_compare_exchange_strong(&first_post, &(uint64_t){0}, now);
    return now < first_post + FIRST_PHASE || clock_read(CLOCK_REALTIME) % PERIOD < LATE_PHASE;
}

uint64_t lateness_choose(const struct request *request, gaspi_queue_id_t queue, bool is_new_site)
{
    uint64_t drawn = (uint64_t)nrand48(generators[queue]);
    bool is_announced = request->value || request->completion;
    bool is_command = request->opcode == OPCODE_COMMAND;
    if (!is_announced && (is_command ? request->command->intent.action == GASPIX_READ
                                     : request->opcode == OPCODE_READ))
        return DELAY_UNTIL_NEEDED;
    if ((is_command || request->count) && (is_late_phase() || is_new_site)) {
        uint64_t least = is_announced ? ANNOUNCED_DELAY : PLAIN_DELAY;
        return least + drawn % (least / 2);
    }
    return drawn % 4 ? 0 : drawn % SHORT_DELAY;
}
