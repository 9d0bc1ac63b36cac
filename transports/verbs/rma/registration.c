#include "transports/verbs/rma/registration.h"

#include <errno.h>
#include <strings.h>

#include "common/settings.h"
#include "transports/verbs/nic/gpu_direct.h"
#include "transports/verbs/nic/pinning.h"
#include "transports/verbs/rma/notifier.h"

void registration_close(struct registration *registration)
{
    nic_deregister(registration->data);
    nic_deregister(registration->notifications);
    notifier_free_alias(registration->alias);
    free(registration);
}

/* Relaxed order lets writes pass each other, but neither a completion nor an atomic. The safe order
 * rests on those two alone: a notification is a receive, and a remote flush an atomic on the
 * scratch word, which is never relaxed. No peer trusts the order unless this rank does. */
bool registration_relaxes_order(void)
{
    return strcasecmp(setting_text(SETTING_VERBS_ORDER), "safe") == 0 &&
           verbs_nic.address.receives_notifications && verbs_nic.address.has_atomics;
}

static bool register_both(struct registration *registration, struct region *region)
{
    const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
    bool has_atomics = verbs_nic.limits.atomic_cap != IBV_ATOMIC_NONE;
    if (region->size && region->gpu) {
        registration->data = gpu_direct_register(region);
    } else if (region->size) {
        if (memory_kind_of(&region->descriptor)->is_in_file)
            pinning_prepare_huge_pages(region->data, region->size);
        int data_access = access | (has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0) |
                          (registration_relaxes_order() ? IBV_ACCESS_RELAXED_ORDERING : 0);
        registration->data = nic_register(region->data, region->size, data_access, "a segment");
        if (!registration->data)
            return false;
        if (!memory_kind_of(&region->descriptor)->is_lent)
            pinning_share_with_children(region->data, region->size);
    }
    if (registration->data)
        registration->data_lkey = registration->data->lkey;
    size_t size = verbs_nic.host->config->notification_num * sizeof(gaspi_notification_t);
    if (size && region->has_silent_notifications) {
        registration->notifications =
            nic_register(region->notifications->slots, size, access, "notifications");
        if (!registration->notifications)
            return false;
        pinning_share_with_children(region->notifications, sizeof(struct notifications) + size);
    }
    return true;
}

static struct target target_of(const struct ibv_mr *mr, const void *start)
{
    return mr ? (struct target){.address = (uintptr_t)start, .rkey = mr->rkey} : (struct target){0};
}

static uint8_t flags_of(const struct registration *registration, const struct region *region)
{
    if (region->gpu)
        return registration->data ? SEGMENT_DIRECT : 0;
    if (verbs_nic.limits.atomic_cap == IBV_ATOMIC_HCA)
        return SEGMENT_NIC_ATOMICS | SEGMENT_NO_CPU_ATOMICS;
    return verbs_nic.limits.atomic_cap == IBV_ATOMIC_NONE ? 0 : SEGMENT_NIC_ATOMICS;
}

gaspi_return_t registration_open(struct transport *transport, struct region *region)
{
    struct registration *registration = calloc(1, sizeof *registration);
    if (!registration)
        return GASPI_ERR_MEMALLOC;
    /* If this rank would notify itself by send, then all other ranks do so too. */
    region->has_silent_notifications = !nic_notifies_by_send(&verbs_nic.address);
    registration->alias = notifier_take_alias(region);
    if (!register_both(registration, region) ||
        !keys_offer(&verbs_peers.keys, region, target_of(registration->data, region->data),
                    target_of(registration->notifications, region->notifications->slots),
                    registration->alias)) {
        gaspi_return_t status = errno == ENOMEM ? GASPI_ERR_MEMALLOC : GASPI_ERR_DEVICE;
        registration_close(registration);
        return status;
    }
    region->descriptor.flags |= flags_of(registration, region);
    region->is_pinned = true;
    region->of_transport[transport->host->index] = registration;
    return GASPI_SUCCESS;
}
