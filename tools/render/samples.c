#include "samples.h"

#include <string.h>

#include "json_writer.h"
#include "model/frameworks.h"
#include "model/place.h"
#include "words.h"

/* A table leaves out a branch under one part in this many, and shows so much of a long chain. */
#define SMALLEST_PARTS 50
#define CHAIN_ENDS 4
#define MAX_INDENTS 12
#define FRAME_CHARACTERS 120

struct node {
	char *text;
	bool is_users;
	uint32_t samples;
	int64_t ns;
	GPtrArray *children; /* the longest first */
};

static void free_node(void *pointer)
{
	struct node *node = pointer;

	g_free(node->text);
	g_ptr_array_unref(node->children);
	g_free(node);
}

static struct node *node_new(char *text)
{
	return g_memdup2(
		&(struct node){ text, .children = g_ptr_array_new_with_free_func(free_node) },
		sizeof(struct node));
}

static struct node *child_at(const struct node *node, size_t index)
{
	return node->children->pdata[index];
}

/* Takes the text. */
static struct node *descend(struct node *parent, char *text, const struct profile_row *row)
{
	size_t at = 0;

	while (at < parent->children->len && strcmp(child_at(parent, at)->text, text) != 0)
		at++;
	if (at == parent->children->len)
		g_ptr_array_add(parent->children, node_new(text));
	else
		g_free(text);

	struct node *node = child_at(parent, at);

	node->samples += row->samples;
	node->ns += row->ns;
	for (; at && child_at(parent, at - 1)->ns < node->ns; at--) {
		parent->children->pdata[at] = child_at(parent, at - 1);
		parent->children->pdata[at - 1] = node;
	}
	return node;
}

static char *state_text(const struct profile_row *row)
{
	static const char *const states[USE_COUNT] = {
		[USE_UNKNOWN] = "unknown", [USE_RUNNING] = "running",	[USE_KERNEL] = "the kernel",
		[USE_SLEEP] = "asleep",	   [USE_INPUT] = "input",	[USE_IO] = "I/O",
		[USE_LOCK] = "a lock",	   [USE_GIL] = "the GIL",	[USE_CHILD] = "a child",
		[USE_STOPPED] = "stopped", [USE_OTHER_WAIT] = "asleep",
	};
	GString *text = g_string_new("[");

	g_string_append(text, states[row->use]);
	if (row->os_call)
		append_item(text, "in %s", row->os_call);
	if (row->holder)
		append_item(text, "held by thread %d", row->holder);
	return g_string_free(g_string_append_c(text, ']'), FALSE);
}

static bool is_interpreter(const struct frame *frame)
{
	return g_str_has_prefix(base_name(frame->module), "python") ||
	       g_str_has_prefix(base_name(frame->module), "libpython");
}

/* How many of the innermost native frames say something: not the interpreter's, nor start-up. */
static size_t native_depth(struct symbols *symbols, const struct process *process,
			   const struct profile_row *row)
{
	size_t count = row->native ? row->native->native_count : 0;

	for (size_t i = 0; i < count; i++) {
		const struct frame *frame = &row->native->native[i];

		if (row->python && is_interpreter(frame))
			return i;
		if (!g_strcmp0(frame_symbol(symbols, process, frame).function, "main"))
			return i + 1;
	}
	return count;
}

/* Without a line, each instruction would be a branch of its own. */
static char *native_text(struct symbol symbol, const struct frame *frame)
{
	if (symbol.file)
		return g_strdup(symbol.text);
	return symbol.function
		       ? g_strdup_printf("%s() %s", symbol.function, base_name(frame->module))
		       : g_strdup(*frame->module ? base_name(frame->module) : "(no library)");
}

static void add_row(struct node *node, struct symbols *symbols, const struct process *process,
		    const struct profile_row *row)
{
	for (size_t i = row->python ? row->python->python_count : 0; i--;) {
		const struct frame *frame = &row->python->python[i];

		if (known_frame(frame, ACTIVITY_PLUMBING))
			continue;
		node = descend(node, python_text(frame), row);
		node->is_users = is_users_frame(frame);
	}
	for (size_t i = native_depth(symbols, process, row); i--;) {
		const struct frame *frame = &row->native->native[i];
		char *text = native_text(frame_symbol(symbols, process, frame), frame);

		if (g_strcmp0(text, node->text) == 0)
			g_free(text);
		else
			node = descend(node, text, row);
	}
	descend(node, state_text(row), row);
}

/* For free_node(). */
static struct node *tree_of(const struct report *report, const struct outlier *outlier)
{
	const struct profile *profile = outlier->profile;
	struct node *root = node_new(NULL);

	root->samples = profile->samples;
	root->ns = profile->ns;
	for (size_t i = 0; i < profile->count; i++)
		add_row(root, report->symbols, outlier->process, &profile->rows[i]);
	return root;
}

static bool is_shown(const struct node *node, size_t child, int64_t whole_ns)
{
	return child < node->children->len &&
	       child_at(node, child)->ns >= whole_ns / SMALLEST_PARTS;
}

/* The next of a chain in which all have the same share, or NULL. */
static const struct node *only_child(const struct node *node)
{
	return node->children->len == 1 ? child_at(node, 0) : NULL;
}

static void add_line(struct table *table, const struct node *node, int64_t whole_ns, int depth,
		     const char *text)
{
	g_autofree char *brief = abridge(text, FRAME_CHARACTERS);
	GString *line = g_string_new(NULL);

	for (int i = 0; i < MIN(depth, MAX_INDENTS); i++)
		g_string_append(line, "| ");
	add_text(table, node ? format_share(node->ns, whole_ns).text : "");
	add_text(table, node ? format_count(node->samples).text : "");
	add_cell(table,
		 !node		  ? TONE_QUIET
		 : node->is_users ? TONE_STRONG
				  : TONE_PLAIN,
		 "%s%s", line->str, brief);
	g_string_free(line, TRUE);
}

/* Returns its last node. */
static const struct node *add_chain(struct table *table, const struct node *node, int64_t whole_ns,
				    int depth)
{
	size_t count = 1, at = 0;
	bool skips = false;

	for (const struct node *link = node; (link = only_child(link));)
		count++;
	for (;; node = only_child(node), at++) {
		bool is_kept = node->is_users || at < CHAIN_ENDS || count - at <= CHAIN_ENDS + 1;

		if (is_kept || !skips)
			add_line(table, is_kept ? node : NULL, whole_ns, depth,
				 is_kept ? node->text : "...");
		skips = !is_kept;
		if (!only_child(node))
			return node;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): it is no deeper than a profile has rows */
static void add_branches(struct table *table, const struct node *node, int64_t whole_ns, int depth)
{
	for (size_t i = 0; is_shown(node, i, whole_ns); i++)
		add_branches(table, add_chain(table, child_at(node, i), whole_ns, depth), whole_ns,
			     depth + 1);
}

struct table *sample_table(const struct report *report, const struct outlier *outlier)
{
	struct table *table = table_new(
		outlier->python_is_callers
			? ">share|>samples|where the thread was, under the Python that waits for it"
			: ">share|>samples|where the thread was, outermost first");

	if (outlier->profile) {
		struct node *root = tree_of(report, outlier);

		add_branches(table, root, root->ns, 0);
		free_node(root);
	}
	return table;
}

/* NOLINTNEXTLINE(misc-no-recursion): it is no deeper than a stack */
static void write_nodes(yajl_gen json, const struct node *parent, uint32_t depth)
{
	for (size_t i = 0; i < parent->children->len; i++) {
		const struct node *node = child_at(parent, i);

		json_object(json, NULL);
		json_count(json, "depth", depth);
		json_text(json, "frame", node->text);
		json_count(json, "samples", node->samples);
		json_ns(json, "ns", node->ns);
		json_end_object(json);
		write_nodes(json, node, depth + 1);
	}
}

void json_sample_tree(yajl_gen json, const struct report *report, const struct outlier *outlier)
{
	json_array(json, "sample_tree");
	if (outlier->profile) {
		struct node *root = tree_of(report, outlier);

		write_nodes(json, root, 0);
		free_node(root);
	}
	json_end_array(json);
}
