/* What each process knows of the others' keys and queue pairs: a file that all of them map. It has
 * no lock, as tests stop and kill processes. */
#ifndef FARSIDE_TESTS_CHECKER_TABLE_H
#define FARSIDE_TESTS_CHECKER_TABLE_H

#include <sys/types.h>

#include "tests/transports/checker/checker.h"

#pragma GCC visibility push(hidden)

enum key_kind { KEY_HOST, KEY_DMABUF, KEY_PEER_MEMORY };

struct record {
    _Atomic uint64_t name;
    _Atomic bool is_alive; /* set after the rest */
    pid_t owner;
    uint8_t reads_served;   /* of a queue pair */
    uint64_t start, length; /* of a key */
    uint64_t mapping;       /* where the owner's CPU finds `start` */
    unsigned access;
    enum key_kind kind;
};

uint64_t local_key_name(uint32_t lkey);
uint64_t remote_key_name(pid_t owner, uint32_t rkey);
/* Numbers repeat between devices, so the first packet that it expects is part of the name. */
uint64_t receiver_name(uint32_t number, uint32_t sender, uint32_t first_packet);

struct record *table_add(uint64_t name);
/* NULL if it was never added. */
struct record *table_find(uint64_t name);

#pragma GCC visibility pop

#endif
