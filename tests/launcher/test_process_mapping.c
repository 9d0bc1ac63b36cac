#include "launcher/pmi/process_mapping.h"

#include "common/common.h"
#include "tests/launcher/units.h"

START_TEST(hosts_with_equal_counts_share_a_block)
{
    const uint16_t host_of[] = {0, 0, 1, 1, 2, 0, 1, 1, 1};
    char text[PMI_VALUE_MAX];
    ck_assert(process_mapping_format(host_of, COUNT_OF(host_of), text));
    ck_assert_str_eq(text, "(vector,(0,2,2),(2,1,1),(0,1,1),(1,1,3))");
}

START_TEST(a_long_mapping_is_left_out)
{
    uint16_t host_of[1000];
    char text[PMI_VALUE_MAX];
    for (size_t rank = 0; rank < COUNT_OF(host_of); rank++)
        host_of[rank] = rank % 2;
    ck_assert(!process_mapping_format(host_of, COUNT_OF(host_of), text));
}

TCase *process_mapping_tests(void)
{
    TCase *tests = tcase_create("process mapping");
    tcase_add_test(tests, hosts_with_equal_counts_share_a_block);
    tcase_add_test(tests, a_long_mapping_is_left_out);
    return tests;
}
