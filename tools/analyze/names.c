#include "names.h"

#include <string.h>

#include "../read/symbols.h"

#define MAX_TEXT_BYTES (48u << 20)
#define BYTES_PER_ENTRY 200

static const char *const kind_names[OPERATION_KINDS] = {
	[CUDALAT_OPERATION_KERNEL] = "kernel",
	[CUDALAT_OPERATION_GRAPH] = "graph",
	[CUDALAT_OPERATION_SET] = "memset",
	[CUDALAT_OPERATION_HOST_FUNCTION] = "host function",
	[CUDALAT_OPERATION_COPY_HTOD] = "memcpy HtoD",
	[CUDALAT_OPERATION_COPY_DTOH] = "memcpy DtoH",
	[CUDALAT_OPERATION_COPY_DTOD] = "memcpy DtoD",
	[CUDALAT_OPERATION_COPY_HTOH] = "memcpy HtoH",
	[CUDALAT_OPERATION_COPY_PTOP] = "memcpy PtoP",
	[CUDALAT_OPERATION_COPY_OTHER] = "memcpy",
};

static void free_name(void *pointer)
{
	struct name *name = pointer;

	g_free(name->full);
	g_free(name->brief);
	histogram_clear(&name->queue);
	histogram_clear(&name->delay);
	histogram_clear(&name->run);
	g_free(name);
}

void names_init(struct names *names)
{
	names->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	names->kernels = g_hash_table_new_full(NULL, NULL, NULL, free_name);
	for (int kind = 0; kind < OPERATION_KINDS; kind++)
		names->kinds[kind] = names_kernel(names, kind_names[kind]);
}

void names_clear(struct names *names)
{
	g_hash_table_destroy(names->kernels);
	g_hash_table_destroy(names->texts);
}

const char *names_text(struct names *names, const char *text)
{
	if (!text || !*text)
		return "";

	char *kept = g_hash_table_lookup(names->texts, text);

	if (kept)
		return kept;
	if (names->bytes > MAX_TEXT_BYTES)
		return "(too many names)";
	names->bytes += strlen(text) + BYTES_PER_ENTRY;
	kept = g_strdup(text);
	g_hash_table_add(names->texts, kept);
	return kept;
}

/* NCCL gives its kernels no mark but their names. */
static bool is_collective(const char *name)
{
	return (strstr(name, "ncclKernel") || strstr(name, "ncclDevKernel") ||
		strstr(name, "ncclSymDevKernel") || strstr(name, "ncclSymkDevKernel"));
}

struct name *names_kernel(struct names *names, const char *mangled)
{
	const char *raw = names_text(names, mangled);
	struct name *name = g_hash_table_lookup(names->kernels, raw);

	if (!name) {
		name = g_new0(struct name, 1);
		name->raw = raw;
		name->collective = is_collective(raw);
		g_hash_table_insert(names->kernels, (gpointer)raw, name);
	}
	return name;
}

const char *name_full(struct name *name)
{
	if (name && !name->full)
		name->full = demangle(name->raw);
	return name ? name->full : NULL;
}

const char *name_brief(struct name *name)
{
	if (name && !name->brief)
		name->brief = demangle_short(name->raw);
	return name ? name->brief : NULL;
}
