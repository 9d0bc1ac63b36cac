/* What the runtime knows of checkpoints. */
#ifndef FARSIDE_CHECKPOINT_H
#define FARSIDE_CHECKPOINT_H

/* Frees all saves in memory and all open operations, once no collective uses their buffers. */
void checkpoints_close(void);

#endif
