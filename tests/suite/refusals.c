/* A request that is wrong in any field is refused whole, with the code of that fault. arguments.c
 * has the faults that all calls share. */
#include <limits.h>

#include "tests/suite/requests.h"

enum { SIZE = 4096, MISSING = FIRST_RESERVED_SEGMENT + 40, SLOTS = 65536, OPENED = 9 };

#define TOP (1UL << 63)
#define LIST(...) ((const gaspi_offset_t[]){__VA_ARGS__})
#define WRITE .action = GASPIX_WRITE
#define READ .action = GASPIX_READ
#define ADD .action = GASPIX_ACCUMULATE, .operation = GASPIX_OP_SUM, .type = GASPI_TYPE_LONG
#define FETCH_ADD                                                                                  \
    .action = GASPIX_FETCH_ACCUMULATE, .operation = GASPIX_OP_SUM, .type = GASPI_TYPE_LONG
#define COMBINE(with, of) .action = GASPIX_ACCUMULATE, .size = 8, .operation = (with), .type = (of)
#define REFUSED(code, ...)                                                                         \
    {                                                                                              \
#__VA_ARGS__, code,                                                                        \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static const char data[2048];

static const struct refusal {
    const char *text;
    gaspi_return_t code;
    gaspix_request_t request;
} refusals[] = {
    REFUSED(GASPI_ERROR, .size = 8),
    REFUSED(GASPI_ERROR, .action = GASPIX_SEND + 1, .size = 8),
    REFUSED(GASPI_ERROR, .action = GASPIX_SEND, .size = 8, .reserved[0] = 1),
    REFUSED(GASPI_ERR_INV_NUM, .action = GASPIX_SEND, .size = 8, .inbox = 64),
    REFUSED(GASPI_ERR_INV_NUM, .action = GASPIX_SEND, .inbox = 256),
    REFUSED(GASPI_ERR_INV_COMMSIZE, .action = GASPIX_SEND, .size = 1025, .data = data),
    REFUSED(GASPI_ERR_INV_COMMSIZE, .action = GASPIX_SEND, .size = 1, .repeat = {65537}),
    REFUSED(GASPI_ERR_INV_LOC_OFF, .action = GASPIX_SEND, .size = 8, .local.offset = TOP),
    REFUSED(GASPI_ERROR, .action = 256 + GASPIX_WRITE, .size = 8),
    REFUSED(GASPI_ERROR, WRITE, .size = 8, .reserved[0] = 1),
    REFUSED(GASPI_ERROR, READ, .size = 8, .reserved[1] = TOP),
    REFUSED(GASPI_ERROR, ADD, .size = 8, .reserved[2] = 1),
    REFUSED(GASPI_ERROR, .action = GASPIX_FLUSH, .reserved[3] = 1),

    REFUSED(GASPI_ERROR, COMBINE(0, GASPI_TYPE_INT)),
    REFUSED(GASPI_ERROR, COMBINE((gaspix_operation_t)GASPI_OP_SUM, GASPI_TYPE_INT)),
    REFUSED(GASPI_ERROR, COMBINE(256 + GASPIX_OP_SUM, GASPI_TYPE_INT)),
    REFUSED(GASPI_ERROR, COMBINE(GASPIX_OP_FETCH, GASPI_TYPE_INT)),
    REFUSED(GASPI_ERROR, COMBINE(GASPIX_OP_COMPARE_SWAP, GASPI_TYPE_INT)),
    REFUSED(GASPI_ERROR, COMBINE(GASPIX_OP_MINLOC, GASPI_TYPE_INT)),
    REFUSED(GASPI_ERROR, COMBINE(GASPIX_OP_AND, GASPI_TYPE_FLOAT)),
    REFUSED(GASPI_ERROR, COMBINE(GASPIX_OP_XOR, GASPI_TYPE_DOUBLE)),
    REFUSED(GASPI_ERROR, COMBINE(GASPIX_OP_SUM, GASPI_TYPE_ULONG + 1)),
    REFUSED(GASPI_ERROR, COMBINE(GASPIX_OP_REPLACE, 256)),
    REFUSED(GASPI_ERROR, .action = GASPIX_FETCH_ACCUMULATE, .operation = GASPIX_OP_COMPARE_SWAP),

    REFUSED(GASPI_ERR_INV_SEG, WRITE, .size = 8, .local.segment = MISSING),
    REFUSED(GASPI_ERR_INV_SEG, READ, .size = 8, .local.segment = MISSING, .data = data),
    REFUSED(GASPI_ERR_INV_SEG, ADD, .size = 8, .remote.segment = MISSING),
    REFUSED(GASPI_ERR_INV_SEG, FETCH_ADD, .size = 8, .result.segment = MISSING),
    REFUSED(GASPI_ERR_INV_SEG, WRITE, .size = 8, .arrived = {MISSING, 0, 1}),
    REFUSED(GASPI_ERR_INV_SEG, ADD, .size = 8, .done = {MISSING, 0, 1}),
    REFUSED(GASPI_ERR_INV_NOTIF_ID, ADD, .size = 8, .arrived = {0, SLOTS, 1}),
    REFUSED(GASPI_ERR_INV_NOTIF_ID, .action = GASPIX_FLUSH, .done = {0, UINT_MAX, 1}),

    REFUSED(GASPI_ERR_INV_LOC_OFF, WRITE, .size = 1, .local.offset = SIZE),
    REFUSED(GASPI_ERR_INV_LOC_OFF, READ, .size = 8, .local.offset = -8UL),
    REFUSED(GASPI_ERR_INV_LOC_OFF, ADD, .size = 8, .local.offset = SIZE),
    REFUSED(GASPI_ERR_INV_LOC_OFF, FETCH_ADD, .size = 8, .result.offset = SIZE),
    REFUSED(GASPI_ERR_INV_REM_OFF, WRITE, .size = 1, .remote.offset = SIZE),
    REFUSED(GASPI_ERR_INV_REM_OFF, ADD, .size = 8, .remote.offset = -8UL),
    REFUSED(GASPI_ERR_INV_REM_OFF, READ, .size = 8, .remote = {.offset = -8UL, .at = LIST(8)}),

    /* Blocks that leave their segment, most by one byte or element. */
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = SIZE + 1),
    REFUSED(GASPI_ERR_INV_COMMSIZE, READ, .size = 8, .remote.offset = SIZE - 7),
    REFUSED(GASPI_ERR_INV_COMMSIZE, ADD, .size = 16, .remote.offset = SIZE - 8),
    REFUSED(GASPI_ERR_INV_COMMSIZE, FETCH_ADD, .size = 16, .result.offset = SIZE - 15),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 1, .repeat = {17, 241}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .repeat = {2}, .local.stride = {SIZE - 7}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, READ, .size = 8, .repeat = {2, 2},
            .remote.stride = {8, SIZE - 15}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .repeat = {3},
            .remote.at = LIST(0, SIZE - 7, 8)),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .local.at = LIST(SIZE - 7)),
    REFUSED(GASPI_ERR_INV_COMMSIZE, FETCH_ADD, .size = 8, .repeat = {1, 2},
            .result.at = LIST(0, SIZE)),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 1025, .data = data),
    REFUSED(GASPI_ERR_INV_COMMSIZE, ADD, .size = 1032, .data = data),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 5, .repeat = {41, 5}, .data = data),

    /* Each of these would fit if its arithmetic wrapped. */
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = -8UL, .local.offset = 8, .remote.offset = 8),
    REFUSED(GASPI_ERR_INV_COMMSIZE, ADD, .size = -8UL, .local.offset = 8, .remote.offset = 8),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .repeat = {1UL << 32, 1UL << 32}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .repeat = {TOP / 4 + 1}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .repeat = {3}, .local.stride = {TOP}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, READ, .size = 8, .repeat = {2, 2}, .remote.stride = {TOP, TOP}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, READ, .size = 8, .repeat = {2, 2}, .remote.stride = {TOP}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .repeat = {2},
            .remote = {.offset = 8, .stride = {-8UL}}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, ADD, .size = 8, .remote = {.offset = 8, .at = LIST(-8UL)}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .local.at = LIST(-8UL)),

    /* Strides that make a destination's blocks overlap. */
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .repeat = {2}, .remote.stride = {7}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, READ, .size = 8, .repeat = {1, 2}, .local.stride = {8, 7}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .repeat = {3, 2}, .remote.stride = {16, 39}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, WRITE, .size = 8, .repeat = {2, 3}, .remote.stride = {23, 8}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, ADD, .size = 8, .repeat = {2, 2}, .remote.stride = {8, 8}),
    REFUSED(GASPI_ERR_INV_COMMSIZE, FETCH_ADD, .size = 16, .repeat = {2}, .result.stride = {8}),

    REFUSED(GASPI_ERR_INV_SIZE, ADD, .size = 12),
    REFUSED(GASPI_ERR_INV_SIZE, FETCH_ADD, .size = 4, .repeat = {2}),
    REFUSED(GASPI_ERR_UNALIGN_OFF, ADD, .size = 8, .remote.offset = 4),
    REFUSED(GASPI_ERR_UNALIGN_OFF, ADD, .size = 8, .repeat = {2}, .remote.stride = {12}),
    REFUSED(GASPI_ERR_UNALIGN_OFF, FETCH_ADD, .size = 8, .repeat = {1, 2}, .remote.stride = {0, 9}),
    REFUSED(GASPI_ERR_UNALIGN_OFF, ADD, .size = 8, .repeat = {3}, .remote.at = LIST(0, 20, 8)),
};

static void fill_segments(void)
{
    new_segments(SIZE);
    fill(base_of(ALLOCATED), SIZE, me);
    fill(base_of(BOUND), SIZE, ~me);
    SYNC();
}

static void expect_no_effect(void)
{
    OK(gaspi_wait(0, BLOCK));
    SYNC();
    VERIFY(base_of(ALLOCATED), SIZE, me);
    VERIFY(base_of(BOUND), SIZE, ~me);
    EXPECT(is_quiet(ALLOCATED) && is_quiet(BOUND));
}

/* The bits of the variant add what sends a request another way through the library. */
static void refuse(const struct refusal *refusal, unsigned variant)
{
    gaspix_request_t request = refusal->request;
    request.rank = variant & 1 ? me : next;
    if (!request.remote.segment)
        request.remote.segment = variant & 2 ? BOUND : ALLOCATED;
    request.arrived.value |= variant & 4;
    request.done.value |= variant & 8;
    request.tag = variant & 16;
    reach(refusal->text);
    gaspi_number_t entries = queue_size(0);
    expect_code(refusal->text, "gaspix_post", gaspix_post(&request, 0, BLOCK), refusal->code);
    expect_equal(refusal->text, "the queue's size", queue_size(0), entries);
}

static void every_bad_request(void)
{
    fill_segments();
    /* These open the short way of posting. */
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        tell(segment, next, OPENED, 1);
        TAKE(segment, OPENED);
        tell(segment, me, OPENED + 1, 1);
        TAKE(segment, OPENED + 1);
    }
    for (unsigned variant = 0; variant < 32; variant++)
        for (size_t i = 0; i < COUNT(refusals); i++)
            refuse(&refusals[i], variant);
    gaspix_request_t for_all = {WRITE, .rank = GASPIX_ANY_RANK};
    RETURNS(GASPI_ERR_INV_RANK, gaspix_post(&for_all, 0, BLOCK));
    for_all.action = GASPIX_FLUSH;
    for_all.arrived.value = 1;
    RETURNS(GASPI_ERR_INV_RANK, gaspix_post(&for_all, 0, BLOCK));

    gaspi_number_t reported = 1;
    gaspi_request_wait(0, 1, &reported, &(gaspi_tag_t){0}, &(gaspi_status_t){0}, GASPI_TEST);
    EQUAL(reported, 0);
    expect_no_effect();
}

static void unused_fields_are_ignored(void)
{
    const gaspix_place_t nowhere = {MISSING, -1UL, {TOP, 1}, (const gaspi_offset_t *)8};
    const gaspix_count_t none = {MISSING, UINT_MAX, 0};
    fill_segments();
    gaspix_request_t request = {.rank = next,
                                .local = nowhere,
                                .remote = nowhere,
                                .result = nowhere,
                                .data = (void *)8,
                                .repeat = {TOP, TOP},
                                .operation = GASPIX_OP_SUM,
                                .inbox = UINT_MAX,
                                .arrived = none,
                                .done = none};
    for (request.action = GASPIX_WRITE; request.action <= GASPIX_FLUSH; request.action++) {
        request.size = request.action == GASPIX_FLUSH ? TOP : 0;
        OK(gaspix_post(&request, 0, BLOCK));
    }
    /* These write what is there already, up to the last byte. */
    uint8_t same[SIZE];
    fill(same, SIZE, next);
    REQUEST(0, WRITE, .rank = next, .local = nowhere, .result = nowhere, .data = same + SIZE - 1024,
            .size = 1024, .remote = {.offset = SIZE - 1024, .stride = {TOP, TOP}}, .operation = 1,
            .type = 99, .arrived = none, .done = none);
    REQUEST(0, WRITE, .rank = next, .data = same + 8, .size = 8, .repeat = {2},
            .remote = {.offset = 8, .stride = {1, TOP}, .at = LIST(0, 8)});
    expect_no_effect();
}

static void limit_transfers(gaspi_config_t *config)
{
    config->transfer_size_max = 512;
}

static void the_limit_is_on_all_blocks_together(void)
{
    fill_segments();
    gaspix_request_t request = {.rank = next, .operation = GASPIX_OP_SUM};
    for (unsigned variant = 0; variant < 16; variant++) {
        request.action = GASPIX_WRITE + variant % 4;
        request.size = variant & 4 ? 4 : 516;
        request.repeat[0] = variant & 4 ? 129 : 1;
        request.data = variant & 8 ? data : NULL;
        RETURNS(GASPI_ERR_INV_COMMSIZE, gaspix_post(&request, 0, BLOCK));
        REQUEST(0, ADD, .rank = next, .data = data, .size = 8, .repeat = {8, 8});
    }
    expect_no_effect();
}

static void every_bad_atomic(void)
{
    static const struct {
        gaspi_return_t code;
        gaspi_offset_t offset;
        gaspix_operation_t operation;
        gaspi_datatype_t type;
    } atomics[] = {
        {GASPI_ERROR, 0, 0, GASPI_TYPE_INT},
        {GASPI_ERROR, 0, 256 + GASPIX_OP_REPLACE, GASPI_TYPE_INT},
        {GASPI_ERROR, 0, GASPIX_OP_MAXLOC, GASPI_TYPE_INT},
        {GASPI_ERROR, 0, GASPIX_OP_OR, GASPI_TYPE_FLOAT},
        {GASPI_ERROR, 0, GASPIX_OP_COMPARE_SWAP, GASPI_TYPE_ULONG + 1},
        {GASPI_ERROR, 0, GASPIX_OP_SUM, 256},
        {GASPI_ERR_UNALIGN_OFF, 2, GASPIX_OP_SUM, GASPI_TYPE_FLOAT},
        {GASPI_ERR_UNALIGN_OFF, SIZE - 4, GASPIX_OP_FETCH, GASPI_TYPE_DOUBLE},
        {GASPI_ERR_INV_REM_OFF, SIZE, GASPIX_OP_REPLACE, GASPI_TYPE_INT},
    };
    fill_segments();
    for (size_t i = 0; i < 4 * COUNT(atomics); i++) {
        long operand = 1, old = 7;
        RETURNS(atomics[i / 4].code, gaspix_atomic(i % 2, atomics[i / 4].offset, i & 2 ? me : next,
                                                   atomics[i / 4].operation, atomics[i / 4].type,
                                                   &operand, &operand, &old, BLOCK));
        EQUAL(old, 7);
    }
    RETURNS(GASPI_ERR_UNALIGN_OFF, gaspix_lock(BOUND, 32, next, GASPIX_SHARED, BLOCK));
    RETURNS(GASPI_ERROR, gaspix_unlock(BOUND, 0, next, BLOCK));
    expect_no_effect();
}

const struct test refusals_tests[] = {
    {TEST(every_bad_request, 4)},
    {TEST(unused_fields_are_ignored, 4)},
    {TEST(every_bad_atomic, 4)},
    {TEST(the_limit_is_on_all_blocks_together, 4), .configure = limit_transfers},
    {0},
};
