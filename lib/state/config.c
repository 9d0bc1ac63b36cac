/* The configuration, and the limits that follow from it. */
#include "lib/state/config.h"

#include <GPI2_VERSION.h>
#include <PGASPI.h>
#include <limits.h>

#include "lib/state/answer.h"
#include "lib/state/refusal.h"

enum {
    SN_PORT_MIN = 1024,
    SN_PORT_MAX = 65536,
    NETDEV_ID_MAX = 4,
    QUEUE_SIZE_LIMIT = 4096,
    GROUP_LIMIT = 256,
    SEGMENT_LIMIT = 255,
    TRANSFER_SIZE_LIMIT = 1 << 30,
    PASSIVE_SIZE_LIMIT = 65535,
    NOTIFICATION_PADDING = 64, /* what GPI-2 reserves beside the slots */
};

/* Programs hard-code these defaults. */
gaspi_config_t config = {
    .logger = 1,
    .sn_port = 12121,
    .sn_persistent = 1,
    .sn_timeout = 30000,
    .dev_config.network_type = GASPI_ETHERNET,
    .dev_config.params.ib = {.netdev_id = -1, .port_check = 1},
    .dev_config.params.tcp = {.port = 19000},
    .dev_config.params.ofi = {.use_shm = 1, .progress_auto = 1},
    .network = GASPI_ETHERNET,
    .queue_size_max = 1024,
    .queue_num = 8,
    .group_max = 32,
    .segment_max = SEGMENT_LIMIT,
    .transfer_size_max = TRANSFER_SIZE_LIMIT,
    .notification_num = 65536,
    .passive_queue_size_max = 1024,
    .passive_transfer_size_max = PASSIVE_SIZE_LIMIT,
    .allreduce_buf_size = 2040,
    .allreduce_elem_max = 255,
    .rw_list_elem_max = TRANSFER_LIST_MAX,
    .build_infrastructure = GASPI_TOPOLOGY_STATIC,
};

static _Atomic bool is_frozen;

void config_freeze(bool frozen)
{
    is_frozen = frozen;
}

size_t config_allreduce_bytes(void)
{
    return larger(config.allreduce_buf_size, sizeof(double) * config.allreduce_elem_max);
}

static bool is_between(const char *field, unsigned long value, unsigned long least,
                       unsigned long most)
{
    if (value >= least && value <= most)
        return true;
    refusal_explain(GASPI_ERR_CONFIG, "%s is %lu, and must be from %lu to %lu", field, value, least,
                    most);
    return false;
}

/* A transport's parameters count only if its network is chosen. */
static bool is_device_valid(gaspi_network_t network, const gaspi_dev_config_t *device)
{
    if (network == GASPI_IB || network == GASPI_ROCE) {
        gaspi_uint mtu = device->params.ib.mtu;
        return device->params.ib.netdev_id <= NETDEV_ID_MAX &&
               (mtu == 0 || mtu == 1024 || mtu == 2048 || mtu == 4096);
    }
    if (network == GASPI_OFI)
        return device->params.ofi.use_shm >= 0 && device->params.ofi.provider_info >= 0;
    return true;
}

static bool is_valid(const gaspi_config_t *wanted)
{
#define IS_BETWEEN(field, least, most) is_between(#field, wanted->field, least, most)
    return IS_BETWEEN(sn_port, SN_PORT_MIN, SN_PORT_MAX) &&
           IS_BETWEEN(queue_size_max, 1, QUEUE_SIZE_LIMIT) && IS_BETWEEN(queue_num, 1, QUEUE_MAX) &&
           IS_BETWEEN(segment_max, 1, SEGMENT_LIMIT) &&
           IS_BETWEEN(rw_list_elem_max, 1, TRANSFER_LIST_MAX) &&
           IS_BETWEEN(transfer_size_max, 0, TRANSFER_SIZE_LIMIT) &&
           IS_BETWEEN(passive_transfer_size_max, 0, PASSIVE_SIZE_LIMIT);
}

#pragma weak gaspi_config_set = pgaspi_config_set
gaspi_return_t pgaspi_config_set(gaspi_config_t wanted)
{
    NOTE_CALL();
    if (is_frozen)
        return REFUSAL(GASPI_ERR_INITED, "the configuration cannot change after gaspi_proc_init");
    if (!is_valid(&wanted))
        return GASPI_ERR_CONFIG;
    if (!is_device_valid(wanted.network, &wanted.dev_config))
        return REFUSAL(GASPI_ERR_CONFIG, "a parameter in dev_config is out of range for network %u",
                       wanted.network);
    wanted.group_max = (gaspi_number_t)larger(1, smaller(wanted.group_max, GROUP_LIMIT));
    wanted.user_net = config.user_net || wanted.network != config.network;
    wanted.dev_config.network_type = config.dev_config.network_type;
    config = wanted;
    return GASPI_SUCCESS;
}

#pragma weak gaspi_config_get = pgaspi_config_get
gaspi_return_t pgaspi_config_get(gaspi_config_t *current)
{
    return ANSWER(current, config);
}

#pragma weak gaspi_version = pgaspi_version
gaspi_return_t pgaspi_version(float *version)
{
    return ANSWER(version, GASPI_VERSION);
}

#pragma weak gaspi_network_type = pgaspi_network_type
gaspi_return_t pgaspi_network_type(gaspi_network_t *network)
{
    return ANSWER(network, config.network);
}

#pragma weak gaspi_group_max = pgaspi_group_max
gaspi_return_t pgaspi_group_max(gaspi_number_t *count)
{
    return ANSWER(count, config.group_max);
}

#pragma weak gaspi_segment_max = pgaspi_segment_max
gaspi_return_t pgaspi_segment_max(gaspi_number_t *count)
{
    return ANSWER(count, config.segment_max);
}

#pragma weak gaspi_queue_max = pgaspi_queue_max
gaspi_return_t pgaspi_queue_max(gaspi_number_t *count)
{
    return ANSWER(count, QUEUE_MAX);
}

#pragma weak gaspi_queue_size_max = pgaspi_queue_size_max
gaspi_return_t pgaspi_queue_size_max(gaspi_number_t *count)
{
    return ANSWER(count, config.queue_size_max);
}

#pragma weak gaspi_notification_num = pgaspi_notification_num
gaspi_return_t pgaspi_notification_num(gaspi_number_t *count)
{
    return ANSWER(count, config.notification_num);
}

#pragma weak gaspi_allreduce_elem_max = pgaspi_allreduce_elem_max
gaspi_return_t pgaspi_allreduce_elem_max(gaspi_number_t *count)
{
    return ANSWER(count, config.allreduce_elem_max);
}

#pragma weak gaspi_rw_list_elem_max = pgaspi_rw_list_elem_max
gaspi_return_t pgaspi_rw_list_elem_max(gaspi_number_t *count)
{
    return ANSWER(count, TRANSFER_LIST_MAX);
}

#pragma weak gaspi_build_infrastructure = pgaspi_build_infrastructure
gaspi_return_t pgaspi_build_infrastructure(gaspi_number_t *topology)
{
    return ANSWER(topology, config.build_infrastructure);
}

#pragma weak gaspi_transfer_size_min = pgaspi_transfer_size_min
gaspi_return_t pgaspi_transfer_size_min(gaspi_size_t *size)
{
    return ANSWER(size, 0);
}

#pragma weak gaspi_transfer_size_max = pgaspi_transfer_size_max
gaspi_return_t pgaspi_transfer_size_max(gaspi_size_t *size)
{
    return ANSWER(size, config.transfer_size_max);
}

#pragma weak gaspi_passive_transfer_size_min = pgaspi_passive_transfer_size_min
gaspi_return_t pgaspi_passive_transfer_size_min(gaspi_size_t *size)
{
    return ANSWER(size, 1);
}

#pragma weak gaspi_passive_transfer_size_max = pgaspi_passive_transfer_size_max
gaspi_return_t pgaspi_passive_transfer_size_max(gaspi_size_t *size)
{
    return ANSWER(size, config.passive_transfer_size_max);
}

#pragma weak gaspi_allreduce_buf_size = pgaspi_allreduce_buf_size
gaspi_return_t pgaspi_allreduce_buf_size(gaspi_size_t *size)
{
    return ANSWER(size, config_allreduce_bytes());
}

#pragma weak gaspi_atomic_max = pgaspi_atomic_max
gaspi_return_t pgaspi_atomic_max(gaspi_atomic_value_t *value)
{
    return ANSWER(value, ULONG_MAX);
}

#pragma weak gaspi_notifications_space_size = pgaspi_notifications_space_size
gaspi_number_t pgaspi_notifications_space_size(void)
{
    return (gaspi_number_t)sizeof(gaspi_notification_t) * config.notification_num +
           NOTIFICATION_PADDING;
}
