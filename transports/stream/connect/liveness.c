#include "transports/stream/connect/liveness.h"

#include <linux/tcp.h>

#include "transports/stream/connect/dial.h"
#include "transports/stream/link_lifecycle.h"

uint64_t liveness_stall_limit(void)
{
    return 2 * (host_timeout() + SECOND);
}

static void check_connection(struct link *link)
{
    struct liveness *liveness = &link->liveness;
    if (link_lock_is_stuck(link))
        return;
    pthread_mutex_lock(&link->lock);
    struct tcp_info info = socket_tcp_info(link->socket);
    /* No packets at all: it has just been closed, or the kernel does not count. */
    uint64_t silence = link_measure_silence(
        link, info.tcpi_segs_in != liveness->packets || info.tcpi_segs_in == 0, link->socket);
    pthread_mutex_unlock(&link->lock);
    /* Probes of a full connection do not count as retransmissions. */
    bool is_moving = info.tcpi_retransmits == 0 || info.tcpi_bytes_acked != liveness->acknowledged;
    liveness->is_window_full = info.tcpi_rwnd_limited != liveness->window_limited;
    liveness->window_limited = info.tcpi_rwnd_limited;
    liveness->packets = info.tcpi_segs_in;
    liveness->acknowledged = info.tcpi_bytes_acked;
    if (silence >= link->stream->host->silence_limit) {
        link->stream->host->report(link->entry.rank, REPORT_SILENT_HOST, NULL);
        link_give_up(link, REPORT_DEAD,
                     "its host has fallen silent; check it and the network, or raise "
                     "GASPI_HOST_TIMEOUT");
    } else if (silence_look(&liveness->stall, is_moving, host_timeout()) >=
                   liveness_stall_limit() &&
               silence <= 2 * silence_keepalive(host_timeout()) + SECOND) {
        link_give_up(link, REPORT_SEVERED,
                     "its host answers, but takes no data; check that both hosts and all switches "
                     "between them have the same MTU, and any firewall");
    }
}

void liveness_check(struct progress_task *task)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, liveness);
    bool spans_hosts = stream_spans_hosts(stream);
    bool is_needed = spans_hosts;
    LINKS_FOR_EACH (link, stream) {
        is_needed |= link->dialler != NULL;
        if (link->dialler)
            dialler_check_silence(link);
        else if (link->state == LINK_OPEN && spans_hosts)
            check_connection(link);
        else
            link_reset_liveness(link);
    }
    if (is_needed)
        stream_schedule_liveness(stream);
}
