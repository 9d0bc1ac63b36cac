/* The types and constants of GASPI. Values and layouts are those of GPI-2 1.6, and never change. */
#ifndef GASPI_TYPES_H
#define GASPI_TYPES_H

#ifdef __cplusplus
extern "C" {
#endif

typedef char gaspi_char;
typedef unsigned char gaspi_uchar;
typedef short gaspi_short;
typedef unsigned short gaspi_ushort;
typedef int gaspi_int;
typedef unsigned int gaspi_uint;
typedef long gaspi_long;
typedef unsigned long gaspi_ulong;
typedef float gaspi_float;
typedef double gaspi_double;

typedef unsigned short gaspi_rank_t;
typedef unsigned char gaspi_group_t;
typedef unsigned char gaspi_queue_id_t;
typedef unsigned char gaspi_segment_id_t;
typedef unsigned int gaspi_number_t;
typedef unsigned int gaspi_notification_id_t;
typedef unsigned int gaspi_notification_t; /* 0 means unset */
typedef unsigned int gaspi_statistic_counter_t;
typedef unsigned long gaspi_timeout_t; /* milliseconds, GASPI_TEST or GASPI_BLOCK */
typedef unsigned long gaspi_size_t;    /* bytes */
typedef unsigned long gaspi_offset_t;  /* bytes from the start of a segment */
typedef unsigned long gaspi_atomic_value_t;
typedef unsigned long gaspi_cycles_t;
typedef int gaspi_memory_description_t;
typedef float gaspi_time_t; /* milliseconds */
typedef void *gaspi_pointer_t;
typedef const void *gaspi_const_pointer_t;
typedef void *gaspi_reduce_state_t;
typedef char *gaspi_string_t;

#ifdef __GNUC__
#define GASPI_MAYBE_UNUSED __attribute__((__unused__))
#else
#define GASPI_MAYBE_UNUSED
#endif

/* The group of all ranks. */
static const gaspi_group_t GASPI_GROUP_ALL GASPI_MAYBE_UNUSED = 0;
/* The timeout that waits as long as it takes. */
static const gaspi_timeout_t GASPI_BLOCK GASPI_MAYBE_UNUSED = ~0UL;
/* The timeout that does what can be done now, and waits for nobody. */
static const gaspi_timeout_t GASPI_TEST GASPI_MAYBE_UNUSED = 0;

#undef GASPI_MAYBE_UNUSED

/* gaspi_error_str explains each. */
typedef enum {
    GASPI_ERROR = -1,
    GASPI_SUCCESS = 0,
    GASPI_TIMEOUT = 1,
    GASPI_ERR_EMFILE = 2,
    GASPI_ERR_ENV = 3,
    GASPI_ERR_SN_PORT = 4,
    GASPI_ERR_CONFIG = 5,
    GASPI_ERR_NOINIT = 6,
    GASPI_ERR_INITED = 7,
    GASPI_ERR_NULLPTR = 8,
    GASPI_ERR_INV_SEGSIZE = 9,
    GASPI_ERR_INV_SEG = 10,
    GASPI_ERR_INV_GROUP = 11,
    GASPI_ERR_INV_RANK = 12,
    GASPI_ERR_INV_QUEUE = 13,
    GASPI_ERR_INV_LOC_OFF = 14,
    GASPI_ERR_INV_REM_OFF = 15,
    GASPI_ERR_INV_COMMSIZE = 16,
    GASPI_ERR_INV_NOTIF_VAL = 17,
    GASPI_ERR_INV_NOTIF_ID = 18,
    GASPI_ERR_INV_NUM = 19,
    GASPI_ERR_INV_SIZE = 20,
    GASPI_ERR_MANY_SEG = 21,
    GASPI_ERR_MANY_GRP = 22,
    GASPI_QUEUE_FULL = 23,
    GASPI_ERR_UNALIGN_OFF = 24,
    GASPI_ERR_ACTIVE_COLL = 25,
    GASPI_ERR_DEVICE = 26,
    GASPI_ERR_SN = 27,
    GASPI_ERR_MEMALLOC = 28
} gaspi_return_t;

typedef enum { GASPI_OP_MIN = 0, GASPI_OP_MAX = 1, GASPI_OP_SUM = 2 } gaspi_operation_t;

typedef enum {
    GASPI_TYPE_INT = 0,
    GASPI_TYPE_UINT = 1,
    GASPI_TYPE_FLOAT = 2,
    GASPI_TYPE_DOUBLE = 3,
    GASPI_TYPE_LONG = 4,
    GASPI_TYPE_ULONG = 5
} gaspi_datatype_t;

typedef enum {
    GASPI_IB = 0,
    GASPI_ROCE = 1,
    GASPI_ETHERNET = 2,
    GASPI_GEMINI = 3,
    GASPI_ARIES = 4,
    GASPI_OFI = 5
} gaspi_network_t;

typedef enum {
    GASPI_MEM_UNINITIALIZED = 0,
    GASPI_MEM_INITIALIZED = 1, /* all zeros */
    GASPIX_MEM_GPU = 256,      /* all zeros, on the calling thread's current GPU */
    GASPI_ALLOC_DEFAULT = 0
} gaspi_alloc_t;

typedef enum { GASPI_STATE_HEALTHY = 0, GASPI_STATE_CORRUPT = 1 } gaspi_state_t;
typedef gaspi_state_t *gaspi_state_vector_t;

typedef enum {
    GASPI_STATISTIC_ARGUMENT_NONE = 0,
    GASPI_STATISTIC_ARGUMENT_RANK = 1
} gaspi_statistic_argument_t;

typedef enum {
    GASPI_TOPOLOGY_NONE = 0, /* GASPI_GROUP_ALL needs a commit */
    GASPI_TOPOLOGY_STATIC = 1,
    GASPI_TOPOLOGY_DYNAMIC = 2
} gaspi_topology_t;

/* The operator of gaspi_allreduce_user. It must be associative and commutative. */
typedef gaspi_return_t (*gaspi_reduce_operation_t)(
    gaspi_pointer_t /*one*/, gaspi_pointer_t /*other*/, gaspi_pointer_t /*result*/,
    gaspi_reduce_state_t /*state*/, gaspi_number_t /*count*/, gaspi_size_t /*element_size*/,
    gaspi_timeout_t /*timeout*/);

typedef struct {
    gaspi_network_t network_type; /* ignored */
    struct {
        struct {
            gaspi_int netdev_id; /* at most 4; -1 lets the library choose */
            gaspi_uint mtu;      /* 1024, 2048 or 4096; 0 lets the library choose */
            gaspi_uint port_check;
        } ib;
        struct {
            gaspi_uint port;
        } tcp;
        struct {
            int use_shm;
            int provider_info;
            int progress_auto;
        } ofi;
    } params;
} gaspi_dev_config_t;

/* Start from gaspi_config_get, and give all ranks the same limits. Defaults are in brackets. */
typedef struct gaspi_config {
    gaspi_uint logger;                     /* 0 silences gaspi_printf after init [1] */
    gaspi_uint sn_port;                    /* for start-up, 1024 to 65536 [12121] */
    gaspi_uint net_info;                   /* print network details at init [0] */
    gaspi_uint user_net;                   /* output: `network` was changed [0] */
    gaspi_int sn_persistent;               /* a hint [1] */
    gaspi_timeout_t sn_timeout;            /* for control traffic [30000] */
    gaspi_dev_config_t dev_config;         /* only netdev_id and mtu have an effect */
    gaspi_network_t network;               /* a hint [GASPI_ETHERNET] */
    gaspi_uint queue_size_max;             /* entries of a queue, 1 to 4096 [1024] */
    gaspi_uint queue_num;                  /* queues after init, 1 to 16 [8] */
    gaspi_number_t group_max;              /* GASPI_GROUP_ALL included; clamped to 1 to 256 [32] */
    gaspi_number_t segment_max;            /* 1 to 255 [255] */
    gaspi_size_t transfer_size_max;        /* at most 1 GiB [1 GiB] */
    gaspi_number_t notification_num;       /* per segment [65536] */
    gaspi_number_t passive_queue_size_max; /* has no effect [1024] */
    gaspi_number_t passive_transfer_size_max; /* at most 65535 [65535] */
    gaspi_size_t allreduce_buf_size;          /* for gaspi_allreduce_user [2040] */
    gaspi_number_t allreduce_elem_max;        /* for gaspi_allreduce [255] */
    gaspi_number_t rw_list_elem_max;          /* 1 to 255; lists of 255 always work [255] */
    gaspi_topology_t build_infrastructure;    /* see gaspi_proc_init [GASPI_TOPOLOGY_STATIC] */
    void *user_defined;                       /* kept for the program [0] */
} gaspi_config_t;

#ifdef __cplusplus
}
#endif

#endif
