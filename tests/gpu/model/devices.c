/* How the devices name themselves. */
#include "tests/gpu/model/model.h"

#include <stdio.h>
#include <string.h>

unsigned model_check_device(int device)
{
    return device >= 0 && device < model_settings.devices ? DRIVER_SUCCESS : DRIVER_INVALID_DEVICE;
}

unsigned model_answer(int *answer, int value)
{
    *answer = value;
    return DRIVER_SUCCESS;
}

unsigned model_device_name(char *name, int room, int device)
{
    snprintf(name, (size_t)room, "%s stand-in", vendor_is_hip ? "HIP" : "CUDA");
    return model_check_device(device);
}

/* In upper case, as CUDA gives it: 0000:1B:00.0, 0000:3B:00.0 and so on. */
unsigned model_bus_id(char *id, int room, int device)
{
    unsigned bus = 0x1b + 0x20 * (unsigned)(model_settings.first_device + device);
    snprintf(id, (size_t)room, "0000:%02X:00.0", bus % 256);
    return model_check_device(device);
}

unsigned model_uuid(struct driver_uuid *uuid, int device)
{
    memset(uuid->bytes, vendor_is_hip ? 'h' : 'c', sizeof uuid->bytes);
    uuid->bytes[GPU_UUID_SIZE - 1] = (char)(model_settings.first_device + device);
    return model_check_device(device);
}

unsigned model_total_memory(size_t *size, int device)
{
    *size = model_settings.capacity;
    return model_check_device(device);
}
