/*
 * A shared runtime's destructor frees its state under any thread that still calls it. That can
 * crash an untraced exit too, but CUPTI can make it likelier. So those threads wait.
 */
#ifndef HOOK_UNLOADING_H
#define HOOK_UNLOADING_H

/* From our own destructor, which runs before that of a runtime that the program links. */
void unloading_begin(void);

/* Before a call of the runtime, once the session is over. */
void unloading_wait(void);

#endif
