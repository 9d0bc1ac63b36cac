/* gaspix_atomic. It holds the element's stripe, as an accumulate does, so a NIC cannot act. */
#ifndef FARSIDE_TYPED_ATOMIC_H
#define FARSIDE_TYPED_ATOMIC_H

/* Registers the message handler, and tells the stripes who this rank is. */
void typed_atomics_open(void);

#endif
