// What each provider offers and demands, and the settings in OFI_SHIM.
#include "shim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GIB ((size_t)1 << 30)
#define VERBS_MR_MODE (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

struct profile profile;

static const struct profile profiles[] = {
    {.name = "cxi",
     .provider = "cxi",
     .fabric = "cxi",
     .domains = {"cxi0", "cxi1"},
     .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED,
     .mr_mode_if_offered = FI_MR_PROV_KEY,
     .order_if_asked = FI_ORDER_SAS | FI_ORDER_WAW | FI_ORDER_RMA_WAW,
     .waw_size = SIZE_MAX,
     .inject_size = 192,
     .cq_data_size = 8,
     .key_size = 4,
     .name_size = 8,
     .max_msg_size = 4 * GIB,
     .wait_fd = 1,
     .dead_peer_error = FI_EHOSTUNREACH},
    // It states a size for an order that it lacks.
    {.name = "efa",
     .provider = "efa",
     .fabric = "efa",
     .domains = {"efa_0-rdm", "efa_1-rdm"},
     .mr_mode = VERBS_MR_MODE,
     .order_if_asked = FI_ORDER_SAS,
     .waw_size = 8192,
     .inject_size = 4096,
     .cq_data_size = 4,
     .name_size = 32,
     .max_msg_size = SIZE_MAX},
    {.name = "efa-direct",
     .provider = "efa",
     .fabric = "efa-direct",
     .domains = {"efa_0-rdm", "efa_1-rdm"},
     .mode = FI_CONTEXT2,
     .mr_mode = VERBS_MR_MODE | FI_MR_LOCAL,
     .inject_size = 32,
     .cq_data_size = 4,
     .name_size = 32,
     .max_msg_size = GIB,
     .max_send_size = 8192,
     .wait_fd = 1,
     .known_peers = 1},
    {.name = "opx",
     .provider = "opx",
     .fabric = "opx",
     .domains = {"hfi1_0"},
     .mode = FI_CONTEXT2 | FI_ASYNC_IOV,
     .order_if_asked = FI_ORDER_SAS,
     .ignores_order_hints = true,
     .inject_size = 16,
     .cq_data_size = 4,
     .key_size = 8,
     .name_size = 16,
     .max_msg_size = GIB},
    {.name = "psm3",
     .provider = "psm3",
     .fabric = "psm3",
     .domains = {"mlx5_0"},
     .mode = FI_CONTEXT,
     .order_if_asked = FI_ORDER_SAS | FI_ORDER_RMA_WAW,
     .waw_size = 4096,
     .inject_size = 64,
     .key_size = 8,
     .name_size = 32,
     .max_msg_size = GIB,
     .wait_fd = 1,
     .dead_peer_error = FI_ENOTCONN},
    {.name = "verbs",
     .provider = "verbs;ofi_rxm",
     .fabric = "IB-0xfe80000000000000",
     .domains = {"mlx5_0"},
     .mr_mode = VERBS_MR_MODE,
     .mr_mode_if_offered = FI_MR_LOCAL,
     .order = FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_RAS | FI_ORDER_WAW | FI_ORDER_WAS |
              FI_ORDER_SAW | FI_ORDER_SAS | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAW,
     .waw_size = GIB,
     .inject_size = 192,
     .cq_data_size = 4,
     .name_size = 16,
     .max_msg_size = GIB,
     .wait_fd = 1,
     .completes_early = true,
     .connects = true,
     .dead_peer_error = FI_ENOTCONN},
    {.name = "lacking",
     .provider = "lacking",
     .fabric = "lacking",
     .domains = {"lacking0"},
     .lacks_rma = true,
     .name_size = 8,
     .max_msg_size = GIB},
};

static void apply(const char *pair)
{
    static const struct {
        const char *name;
        uint64_t *value;
    } settings[] = {
        {"seed", &profile.seed},
        {"late_ms", &profile.late_ms},
        {"eagain", &profile.eagain},
        {"hmem", &profile.hmem},
        {"vni", &profile.vni},
        {"wait_fd", &profile.wait_fd},
        {"max_msg_size", &profile.max_msg_size},
        {"queue_size", &profile.queue_size},
        {"known_peers", &profile.known_peers},
    };
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        size_t length = strlen(settings[i].name);
        if (strncmp(pair, settings[i].name, length) != 0 || pair[length] != '=')
            continue;
        char *end;
        *settings[i].value = strtoull(pair + length + 1, &end, 0);
        if (!*end && end != pair + length + 1)
            return;
    }
    breach("OFI_SHIM has the bad setting \"%s\"", pair);
}

void profile_load(void)
{
    char text[400], *rest;
    const char *value = getenv("OFI_SHIM");
    snprintf(text, sizeof text, "%s", value ? value : "");
    const char *word = strtok_r(text, " ", &rest);
    for (size_t i = 0; word && !profile.name && i < sizeof profiles / sizeof *profiles; i++)
        if (!strcmp(word, profiles[i].name) || !strcmp(word, profiles[i].provider))
            profile = profiles[i];
    REQUIRE(profile.name, "start OFI_SHIM with cxi, efa, efa-direct, opx, psm3, verbs or lacking");

    const char *shm = getenv("FI_EFA_ENABLE_SHM_TRANSFER");
    if (!strcmp(profile.name, "efa"))
        profile.wait_fd = shm && !strcmp(shm, "0");
    profile.hmem = 1;
    profile.seed = 1;
    profile.late_ms = 3;
    profile.eagain = 16;
    profile.queue_size = 256;
    while ((word = strtok_r(NULL, " ", &rest)))
        apply(word);
    if (!profile.max_send_size || profile.max_send_size > profile.max_msg_size)
        profile.max_send_size = profile.max_msg_size;
}
