/* The types that several extensions share. Their values never change. */
#ifndef GASPIX_TYPES_H
#define GASPIX_TYPES_H

/* None is 0, so that a forgotten one is refused. Each call says which it takes. */
typedef enum {
    GASPIX_OP_MIN = 32,
    GASPIX_OP_MAX,
    GASPIX_OP_SUM,
    GASPIX_OP_PRODUCT,
    GASPIX_OP_AND,
    GASPIX_OP_OR,
    GASPIX_OP_XOR,
    GASPIX_OP_REPLACE,
    GASPIX_OP_FETCH,
    GASPIX_OP_COMPARE_SWAP,
    GASPIX_OP_MINLOC,
    GASPIX_OP_MAXLOC
} gaspix_operation_t;

#endif
