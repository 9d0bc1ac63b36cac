/* gaspix_atomic. It holds the element's stripe, as an accumulate does, so a NIC cannot act. */
#ifndef FARSIDE_TYPED_ATOMIC_H
#define FARSIDE_TYPED_ATOMIC_H

#include <stdint.h>

/* The body of MESSAGE_TYPED_ATOMIC. An element lies in the first bytes of a word. */
struct typed_operands {
    uint64_t offset, operand, expected;
    uint32_t generation;
    uint16_t segment;
    uint8_t operation, type;
};

/* Registers the message handler, and tells the stripes who this rank is. */
void typed_atomics_open(void);

#endif
