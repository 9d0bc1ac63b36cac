#include "transports/delay/delay_transport.h"

#include "transports/delay/delay_lane.h"

static struct wrapper wrappers[TRANSPORT_MAX];

static struct delay_lane *delay_lane_of(struct lane *lane)
{
    const struct wrapper *wrapper = lane->transport->instance;
    return wrapper->lanes[lane == &lane->transport->control ? CONTROL_LANE : lane->queue];
}

/* Buffered writes are forwarded and completed first, and then the inner transport flushes. */
static gaspi_return_t advance_remote_flush(struct wrapper *wrapper, struct completion *new_flush)
{
    struct transport *inner = &wrapper->inner;
    gaspi_return_t status = GASPI_SUCCESS;
    pthread_mutex_lock(&wrapper->remote_flush_lock);
    if (new_flush) {
        completion_hold_once(&wrapper->remote_flush, new_flush);
        wrapper->remote_flush_serial = ++wrapper->last_serial;
    }
    if (wrapper->remote_flush_serial) {
        uint64_t oldest = delay_lanes_survey(wrapper, NULL).oldest_buffered;
        struct request flush = {.opcode = OPCODE_REMOTE_FLUSH, .completion = &wrapper->inner_flush};
        if (oldest > wrapper->remote_flush_serial &&
            (status = transport_post_control(inner, &flush)) == GASPI_SUCCESS)
            wrapper->remote_flush_serial = 0;
        if (oldest == 0) /* a lane was locked, so the waiter must come back */
            futex_event_signal(wrapper->host.wakeup);
    }
    inner->progress(&inner->control, PROGRESS_COMPLETIONS);
    if (!wrapper->remote_flush_serial && completion_is_done(&wrapper->inner_flush))
        completion_release_if_held(&wrapper->remote_flush);
    pthread_mutex_unlock(&wrapper->remote_flush_lock);
    return status;
}

static gaspi_return_t wrapper_post(struct lane *lane, const struct request *request)
{
    if (request->opcode == OPCODE_REMOTE_FLUSH)
        return advance_remote_flush(lane->transport->instance, request->completion);
    if (request->opcode != OPCODE_FLUSH)
        return delay_lane_post(delay_lane_of(lane), request);
    delay_lane_flush(delay_lane_of(lane), request->completion);
    return GASPI_SUCCESS;
}

static bool wrapper_progress(struct lane *lane, enum progress_kind kind)
{
    struct wrapper *wrapper = lane->transport->instance;
    if (kind != PROGRESS_COMPLETIONS)
        return wrapper->inner.progress(&wrapper->inner.control, kind);
    if (lane == &lane->transport->control)
        advance_remote_flush(wrapper, NULL);
    else
        delay_lane_progress(delay_lane_of(lane));
    return false;
}

static struct lane *wrapper_open_lane(const struct lane *initial)
{
    static _Atomic unsigned unread_busy_lanes;
    struct wrapper *wrapper = initial->transport->instance;
    struct delay_lane *lane = delay_lane_open(wrapper, initial);
    if (!lane)
        return NULL;
    bool wakes = initial->transport->capabilities & CAN_WAKE_WAITERS;
    lane->inner = wrapper->inner.open_lane(
        &(struct lane){.transport = &wrapper->inner,
                       .busy_lanes = &unread_busy_lanes,
                       .has_lost_request = initial->has_lost_request,
                       .queue = initial->queue,
                       .wakeup = wakes ? initial->wakeup : &lane->unheard});
    if (!lane->inner) {
        delay_lane_close(lane);
        return NULL;
    }
    wrapper->lanes[initial->queue] = lane;
    return &lane->outer;
}

static gaspi_return_t wrapper_register_region(struct transport *transport, struct region *region)
{
    struct wrapper *wrapper = transport->instance;
    return wrapper->inner.register_region(&wrapper->inner, region);
}

static bool wrapper_deregister_region(struct transport *transport, struct region *region)
{
    struct wrapper *wrapper = transport->instance;
    return !delay_lanes_survey(wrapper, region).uses_region &&
           wrapper->inner.deregister_region(&wrapper->inner, region);
}

static struct remote_segment *wrapper_attach(struct transport *transport, gaspi_rank_t rank,
                                             const struct descriptor *descriptor)
{
    struct wrapper *wrapper = transport->instance;
    struct wrapped_remote *remote = calloc(1, sizeof *remote);
    struct remote_segment *inner =
        remote ? wrapper->inner.attach(&wrapper->inner, rank, descriptor) : NULL;
    if (!inner) {
        free(remote);
        return NULL;
    }
    remote_segment_fill(inner, &wrapper->inner, rank, descriptor);
    remote->inner = inner;
    remote->references = 1;
    if (transport->capabilities & CAN_SHARE_MEMORY)
        remote->outer = *inner;
    return &remote->outer;
}

static bool wrapper_act(struct transport *transport, gaspi_rank_t rank, enum peer_action action)
{
    struct wrapper *wrapper = transport->instance;
    return wrapper->inner.act(&wrapper->inner, rank, action);
}

static bool wrapper_leave(struct transport *transport, enum leave_step step)
{
    struct wrapper *wrapper = transport->instance;
    bool is_held_up = (step == LEAVE_DELIVER || step == LEAVE_GOODBYE) &&
                      delay_lanes_survey(wrapper, NULL).has_waiting;
    return !is_held_up && wrapper->inner.leave(&wrapper->inner, step);
}

static void free_wrapper(struct wrapper *wrapper)
{
    for (unsigned queue = 0; queue < DELAY_LANES; queue++)
        if (wrapper->lanes[queue])
            delay_lane_close(wrapper->lanes[queue]);
    free(wrapper->buffered);
}

static void wrapper_close(struct transport *transport)
{
    struct wrapper *wrapper = transport->instance;
    wrapper->inner.close(&wrapper->inner);
    free_wrapper(wrapper);
}

static void note_nothing(void)
{
}

static const struct transport operations = {.post = wrapper_post,
                                            .progress = wrapper_progress,
                                            .open_lane = wrapper_open_lane,
                                            .register_region = wrapper_register_region,
                                            .deregister_region = wrapper_deregister_region,
                                            .attach = wrapper_attach,
                                            .detach = wrapped_remote_release,
                                            .act = wrapper_act,
                                            .leave = wrapper_leave,
                                            .close = wrapper_close};

gaspi_return_t delay_transport_open(struct transport *transport, struct delay_options options,
                                    void *address, size_t *address_size)
{
    const struct transport *real = options.real;
    transport_instantiate(transport, &operations, transport->host);
    transport->name = real->name;
    transport->is_local = real->is_local;
    transport->reaches = real->reaches;
    struct wrapper *wrapper = transport->instance = &wrappers[transport->host->index];
    *wrapper =
        (struct wrapper){.outer = transport,
                         .host = *transport->host,
                         .options = options,
                         .buffered = calloc(transport->host->rank_count, sizeof *wrapper->buffered),
                         .timer.run = delay_lanes_progress,
                         .remote_flush_lock = PTHREAD_MUTEX_INITIALIZER};
    /* A delayed write would outlast its window. */
    transport->capabilities = real->capabilities & ~(options.withheld | CAN_USE_WINDOWS);
    transport->least_transfer =
        options.least_transfer ? options.least_transfer : real->least_transfer;
    if (!(transport->capabilities & CAN_WAKE_WAITERS))
        wrapper->host.note_progress = note_nothing;
    transport_instantiate(&wrapper->inner, real, &wrapper->host);
    struct lane initial = transport->control;
    initial.queue = CONTROL_LANE;
    struct delay_lane *control = delay_lane_open(wrapper, &initial);
    wrapper->lanes[CONTROL_LANE] = control;
    gaspi_return_t status = GASPI_ERR_MEMALLOC;
    if (control && wrapper->buffered) {
        control->inner = &wrapper->inner.control;
        status = wrapper->inner.open(&wrapper->inner, address, address_size);
    }
    if (status != GASPI_SUCCESS)
        free_wrapper(wrapper);
    return status;
}

struct transport *delay_transport_inner(const struct transport *transport)
{
    struct wrapper *wrapper = transport->instance;
    return &wrapper->inner;
}
