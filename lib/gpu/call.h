/* What surrounds each call of a driver: the thread's state before it, and the report after it. */
#ifndef FARSIDE_GPU_CALL_H
#define FARSIDE_GPU_CALL_H

#include "lib/gpu/driver.h"

struct driver_call {
    const struct gpu_driver *driver;
    struct gpu_device device;
    /* The caller stores that of its own call here. */
    unsigned status;
    bool entered, relaxed;
    int previous_device, cancel_state;
    unsigned capture_mode;
};

/* Makes the device current. If that fails, call nothing but driver_call_end. */
bool driver_call_begin(struct driver_call *call, const struct gpu_device *device);
/* `action` goes on from "cannot", in the line about a failure. */
enum gpu_result driver_call_end(struct driver_call *call, const char *action);
/* For a call that has a slower alternative: any failure but the GPU's own is GPU_UNSUPPORTED. */
enum gpu_result driver_call_end_attempt(struct driver_call *call, const char *action);

/* For a call that needs no current device. */
enum gpu_result driver_report(const struct gpu_device *device, unsigned status, const char *action);
/* The vendor's driver must be loaded. Takes the device's primary context. */
enum gpu_result driver_open_device(enum gpu_vendor vendor, int ordinal, struct gpu_device *device);

#endif
