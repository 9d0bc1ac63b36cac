/* Writes to all ranks, and says which of the segments that it maps a core file would hold. */
#include <GASPI.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void must(gaspi_return_t status)
{
    if (status != GASPI_SUCCESS)
        exit(EXIT_FAILURE);
}

static void report(unsigned long own_address)
{
    int own_dumped = 0;
    int others = 0;
    int others_dumped = 0;
    bool is_segment = false;
    bool is_own = false;
    FILE *maps = fopen("/proc/self/smaps", "re");
    if (!maps)
        exit(EXIT_FAILURE);
    for (char line[512]; fgets(line, sizeof line, maps);) {
        if (strstr(line, "farside-segment")) {
            char *rest;
            unsigned long start = strtoul(line, &rest, 16);
            is_own = own_address >= start && own_address < strtoul(rest + 1, NULL, 16);
            is_segment = true;
        } else if (is_segment && strstr(line, "VmFlags:")) {
            *(is_own ? &own_dumped : &others_dumped) += strstr(line, " dd") ? 0 : 1;
            others += is_own ? 0 : 1;
            is_segment = false;
        }
    }
    (void)fclose(maps);
    printf("own %d, others %d of %d\n", own_dumped, others_dumped, others);
}

int main(void)
{
    gaspi_rank_t count;
    gaspi_pointer_t memory;
    must(gaspi_proc_init(GASPI_BLOCK));
    must(gaspi_proc_num(&count));
    must(gaspi_segment_create(0, 4096, GASPI_GROUP_ALL, GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    must(gaspi_segment_ptr(0, &memory));
    for (gaspi_rank_t rank = 0; rank < count; rank++)
        must(gaspi_write(0, 0, rank, 0, 8, 8, 0, GASPI_BLOCK));
    must(gaspi_wait(0, GASPI_BLOCK));
    report((unsigned long)memory);
    must(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    must(gaspi_proc_term(GASPI_BLOCK));
}
