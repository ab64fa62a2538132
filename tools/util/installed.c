#include "installed.h"

#include <glib.h>

char *installed_path(const char *relative)
{
	g_autofree char *tool = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *prefix = tool ? g_canonicalize_filename("../..", tool) : NULL;

	return prefix ? g_canonicalize_filename(relative, prefix) : NULL;
}
