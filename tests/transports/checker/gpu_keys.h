/* Keys to the memory of a stand-in for a GPU's driver. The provider gets the stand-in's shadow
 * mapping under the device addresses, so that the CPU still crashes on those. */
#ifndef FARSIDE_TESTS_CHECKER_GPU_KEYS_H
#define FARSIDE_TESTS_CHECKER_GPU_KEYS_H

#include "tests/transports/checker/queues.h"

#pragma GCC visibility push(hidden)

/* In keys.c: registers the memory under that address, and publishes its keys. */
struct ibv_mr *register_memory(struct ibv_pd *pd, void *memory, size_t size, uint64_t address,
                               unsigned access, enum key_kind kind);

bool gpu_keys_is_device_memory(const void *address);
/* As peer memory. NULL, with errno, if the stand-in refuses. */
struct ibv_mr *gpu_keys_register(struct ibv_pd *pd, void *memory, size_t size, uint64_t address,
                                 unsigned access);
/* For any key that is about to be deregistered. */
void gpu_keys_release(const struct ibv_mr *mr);
/* For a write or read whose keys have been checked. Under `queues_lock`. */
void gpu_keys_check_transfer(const struct queue *sends, const struct ibv_send_wr *wr);
/* Where the CPU finds the bytes that a card would fetch for the piece. */
uint64_t gpu_keys_translate(const struct ibv_sge *piece);

#pragma GCC visibility pop

#endif
