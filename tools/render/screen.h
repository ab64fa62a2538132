/* Draws a board on the terminal with ncurses, and takes the user's keys. */
#ifndef RENDER_SCREEN_H
#define RENDER_SCREEN_H

#include "board.h"
#include "util/error.h"

/* `board` must outlive it. NULL on failure. */
struct screen_view *screen_open(struct board *board, struct error *error);
void screen_close(struct screen_view *view);

void screen_draw(struct screen_view *view, bool has_caught_up);
/* Takes the keys that have been pressed. False if the user quits. */
bool screen_take_keys(struct screen_view *view);

#endif
