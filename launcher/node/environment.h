/* The variables that ranks get. */
#ifndef FARSIDE_LAUNCHER_ENVIRONMENT_H
#define FARSIDE_LAUNCHER_ENVIRONMENT_H

/* Copies our own environment, so call it before changing that. Writes the file GASPI_MFILE. */
void environment_prepare(const char *directory);
/* Tells the ranks where their agent or subagent is. */
void environment_name_agent(const char *place);
void environment_name_pmi_fd(int fd);
/* Registers the rank with the PMIx server, unless that has been done. */
void environment_register_rank(unsigned rank, unsigned local_rank);
/* Registers the rank too. The list is valid until the next call. */
char **environment_of(unsigned rank, unsigned local_rank);

#endif
