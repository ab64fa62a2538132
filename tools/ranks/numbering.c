#include "numbering.h"

#include <string.h>

/* Past these, the oldest notes are dropped, and their kernels are matched by their ends. */
#define MAX_COMING 262144
#define MAX_OPEN 64
#define MAX_CALLERS 1024

void numbering_init(struct numbering *numbering)
{
	numbering->coming = RING_OF(struct note);
	numbering->open = g_array_new(FALSE, FALSE, sizeof(struct note));
	numbering->callers = g_hash_table_new(NULL, NULL);
}

void numbering_clear(struct numbering *numbering)
{
	ring_clear(&numbering->coming);
	g_clear_pointer(&numbering->open, g_array_unref);
	g_clear_pointer(&numbering->callers, g_hash_table_unref);
}

/* NCCL runs these as sends and receives. */
static bool is_made_of_sends(const char *function)
{
	return g_str_has_prefix(function, "ncclAlltoAll") ||
	       g_str_has_prefix(function, "ncclGather") ||
	       g_str_has_prefix(function, "ncclScatter");
}

void numbering_note(struct numbering *numbering, const struct cudalat_collective *event)
{
	const char *function = event->name ? event->name : "";
	bool is_known = g_str_has_prefix(function, "nccl"), sends = is_made_of_sends(function);
	int64_t at_ns = clamp_time(event->at_ns);

	/* A communicator of one rank launches no kernel. */
	if (event->ranks == 1)
		return;
	numbering->coming.head += ring_count(&numbering->coming) == MAX_COMING;
	*(struct note *)ring_insert(&numbering->coming, at_ns) = (struct note){
		.at_ns = at_ns,
		.correlation = event->correlation,
		.communicator = event->communicator,
		.sequence = event->sequence,
		.tid = event->tid,
		.may_send = !is_known || sends,
		.may_be_collective = !sends,
	};
}

static struct note *open_note(const struct numbering *numbering, size_t index)
{
	return &g_array_index(numbering->open, struct note, index);
}

void numbering_advance(struct numbering *numbering, const struct call *call)
{
	struct ring *coming = &numbering->coming;

	for (; ring_count(coming); coming->head++) {
		const struct note *note = ring_at(coming, coming->head);

		if (note->at_ns > call->enter_ns)
			break;
		if (numbering->open->len == MAX_OPEN)
			g_array_remove_index(numbering->open, 0);
		g_array_append_vals(numbering->open, note, 1);
		if (g_hash_table_size(numbering->callers) < MAX_CALLERS)
			g_hash_table_add(numbering->callers, GINT_TO_POINTER(note->tid));
		numbering->had_choice = false;
	}
	/* What goes into a graph runs later, and any number of times. */
	for (size_t i = numbering->open->len; call->flags & CUDALAT_CALL_CAPTURED && i--;)
		if (open_note(numbering, i)->tid == call->tid)
			g_array_remove_index(numbering->open, i);
}

/* A non-blocking communicator launches from a thread of NCCL's, which makes no notes itself. */
static bool may_be_for(const struct note *note, const struct call *call, bool sends,
		       bool is_nccls_thread)
{
	if (note->correlation)
		return note->correlation == call->correlation;
	return (note->tid == call->tid || is_nccls_thread) &&
	       (sends ? note->may_send : note->may_be_collective);
}

enum numbered numbering_take(struct numbering *numbering, const struct call *call,
			     const struct name *kernel, struct note *note)
{
	bool sends = strstr(kernel->raw, "SendRecv"), found = false, had_choice = false;
	bool is_nccls_thread =
		!g_hash_table_contains(numbering->callers, GINT_TO_POINTER(call->tid));
	bool may_be_second =
		numbering->had_choice && (is_nccls_thread || numbering->chooser == call->tid);

	/* The last names the kernel: those before it were in its group, or launched none. */
	for (size_t i = numbering->open->len; i--;) {
		const struct note *open = open_note(numbering, i);

		if (!may_be_for(open, call, sends, is_nccls_thread))
			continue;
		if (!found)
			*note = *open;
		found = true;
		had_choice |= open->communicator != note->communicator;
		g_array_remove_index(numbering->open, i);
	}
	numbering->had_choice = had_choice && !note->correlation;
	numbering->chooser = call->tid;
	if (found)
		return NUMBERED;
	return may_be_second && !sends ? NUMBERED_IN_DOUBT : NUMBERED_NOT;
}
