/* The value of PMI_process_mapping, from which MPICH learns which ranks share a host. */
#ifndef FARSIDE_LAUNCHER_PROCESS_MAPPING_H
#define FARSIDE_LAUNCHER_PROCESS_MAPPING_H

#include <stdbool.h>
#include <stdint.h>

#include "common/launch/pmi_wire.h"

/* "(vector,(FIRST_HOST,HOSTS,RANKS_ON_EACH),...)". False if that is too long. */
bool process_mapping_format(const uint16_t *host_of, unsigned rank_count, char text[PMI_VALUE_MAX]);

#endif
