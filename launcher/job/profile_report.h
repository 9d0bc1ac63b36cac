/* The table with which --profile ends a job. */
#ifndef FARSIDE_LAUNCHER_PROFILE_REPORT_H
#define FARSIDE_LAUNCHER_PROFILE_REPORT_H

#include "launcher/net/packet.h"

/* Takes the body of a PACKET_ENDED, if it has one. */
void profile_report_receive(const struct packet *packet);
void profile_report_print(void);

#endif
