#include "companions.h"

#include <glob.h>
#include <string.h>

#include "util/installed.h"

#define FIRST_DRIVER_OF_CUDA_13 580

static const char *const folders[] = {
	"/usr/local/cuda*/lib64", "/usr/local/cuda*/extras/CUPTI/lib64",
	"/usr/lib/*-linux-gnu",	  "/usr/lib64",
	"/usr/local/lib",	  "/usr{,/local}/lib/python3*/*-packages/nvidia/*/lib",
};

static char *first_match(const char *folder, const char *name)
{
	g_autofree char *pattern = g_build_filename(folder, name, NULL);
	char *path = NULL;
	glob_t matches;

	if (*folder && glob(pattern, GLOB_BRACE, NULL, &matches) == 0) {
		path = g_strdup(matches.gl_pathv[0]);
		globfree(&matches);
	}
	return path;
}

/* Only in the caller's own places, never in one that the target names. */
static char *find_library(const char *name)
{
	const char *search = g_getenv("LD_LIBRARY_PATH");
	g_auto(GStrv) own = g_strsplit(search ? search : "", ":", -1);
	/* Installed by pip, the tool's tree is a folder of site-packages. */
	g_autofree char *wheels = installed_path("../nvidia/*/lib");
	char *path = NULL;

	for (char **folder = own; *folder && !path; folder++)
		path = first_match(*folder, name);
	if (!path && wheels)
		path = first_match(wheels, name);
	for (size_t i = 0; i < G_N_ELEMENTS(folders) && !path; i++)
		path = first_match(folders[i], name);
	return path;
}

/* The driver's file is named for its release: libcuda.so.580.65.06. */
static bool driver_predates_cuda_13(const struct target *target)
{
	const struct mapping *driver = target_library(target, "libcuda.so.???.*");

	return driver &&
	       strtol(driver->name + strlen("libcuda.so."), NULL, 10) < FIRST_DRIVER_OF_CUDA_13;
}

const char *chosen_cupti(void)
{
	const char *path = g_getenv("CUDALAT_CUPTI");

	return path && *path ? path : NULL;
}

char *companion_cupti(const struct target *target)
{
	char *path = NULL;

	if (target_library(target, "*libcupti.so*"))
		return NULL;
	if (chosen_cupti())
		return g_strdup(chosen_cupti());
	if (!driver_predates_cuda_13(target))
		path = find_library("libcupti.so.13");
	return path ? path : find_library("libcupti.so.12");
}

char *companion_unwind(const struct target *target, const char *library)
{
	g_autofree char *beside = g_canonicalize_filename("../libunwind.so.8", library);

	if (target_library(target, "*libunwind.so*"))
		return NULL;
	return g_file_test(beside, G_FILE_TEST_EXISTS) ? g_steal_pointer(&beside)
						       : find_library("libunwind.so.8");
}
