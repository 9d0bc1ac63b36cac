#include "lib/gpu/call.h"

#include "common/log.h"
#include "lib/gpu/loader.h"

#include <pthread.h>

/* The statuses from a device's assertion to a failed launch are all faults of a kernel. */
#define FIRST_KERNEL_FAULT 714
#define KERNEL_TIMEOUT 702
#define KERNEL_ASSERTION 710

/* A bit for each device whose failure has had its line. */
static atomic_ullong reported[GPU_LAST_VENDOR + 1];

bool driver_call_begin(struct driver_call *call, const struct gpu_device *device)
{
    *call = (struct driver_call){.driver = driver_if_loaded(device->vendor),
                                 .device = *device,
                                 .status = DRIVER_INVALID_VALUE,
                                 .capture_mode = DRIVER_CAPTURE_RELAXED};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    if (!call->driver)
        return false;
    call->status = call->driver->enter(device, &call->previous_device);
    call->entered = call->status == DRIVER_SUCCESS;
    /* Otherwise an allocation or a query would spoil a graph that the program is recording. */
    call->relaxed =
        call->entered && call->driver->exchange_capture_mode(&call->capture_mode) == DRIVER_SUCCESS;
    return call->entered;
}

static bool is_kernel_fault(unsigned status)
{
    return status == DRIVER_ILLEGAL_ADDRESS || status == KERNEL_TIMEOUT ||
           status == KERNEL_ASSERTION ||
           (status >= FIRST_KERNEL_FAULT && status <= DRIVER_LAUNCH_FAILED);
}

static void report_failure(const struct gpu_device *device, unsigned status, const char *action)
{
    unsigned long long bit = 1ULL << ((unsigned)device->ordinal % 64);
    if (atomic_fetch_or(&reported[device->vendor], bit) & bit)
        return;
    const char *name = driver_if_loaded(device->vendor)->status_name(status);
    log_line("cannot %s: %s device %d %s (%s, %u); %s", action, gpu_vendor_name(device->vendor),
             device->ordinal, is_kernel_fault(status) ? "has faulted" : "has failed or gone",
             name ? name : "unknown status", status,
             is_kernel_fault(status) ? "look for the fault in the program's kernels"
                                     : "see the kernel's log, and reset no device in use");
}

enum gpu_result driver_report(const struct gpu_device *device, unsigned status, const char *action)
{
    switch (status) {
    case DRIVER_SUCCESS:
        return GPU_OK;
    case DRIVER_NOT_READY:
        return GPU_PENDING;
    case DRIVER_INVALID_VALUE:
        return GPU_INVALID;
    case DRIVER_NOT_SUPPORTED:
        return GPU_UNSUPPORTED;
    case DRIVER_OUT_OF_MEMORY:
        log_line("cannot %s: %s device %d is out of memory; free some, or use smaller segments",
                 action, gpu_vendor_name(device->vendor), device->ordinal);
        return GPU_FULL;
    case DRIVER_DEINITIALIZED:
        /* The process is exiting, and the driver's destructor has run before ours. */
        return GPU_FAILED;
    default:
        report_failure(device, status, action);
        return GPU_FAILED;
    }
}

enum gpu_result driver_call_end(struct driver_call *call, const char *action)
{
    if (call->relaxed)
        call->driver->exchange_capture_mode(&call->capture_mode);
    if (call->entered)
        call->driver->leave(call->previous_device);
    enum gpu_result result = driver_report(&call->device, call->status, action);
    pthread_setcancelstate(call->cancel_state, NULL);
    return result;
}

enum gpu_result driver_call_end_attempt(struct driver_call *call, const char *action)
{
    unsigned status = call->status;
    if (call->entered && status != DRIVER_SUCCESS && !is_kernel_fault(status) &&
        status != DRIVER_ECC_UNCORRECTABLE && status != DRIVER_UNKNOWN)
        call->status = DRIVER_NOT_SUPPORTED;
    return driver_call_end(call, action);
}

enum gpu_result driver_open_device(enum gpu_vendor vendor, int ordinal, struct gpu_device *device)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    unsigned status = driver_if_loaded(vendor)->open_device(ordinal, device);
    enum gpu_result result = driver_report(device, status, "start to use a GPU");
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}
