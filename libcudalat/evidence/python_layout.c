#include "python_layout.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/loader.h"
#include "omission.h"
#include "python.h"

#define FIRST_MINOR 9
#define FIRST_PUBLISHING_MINOR 13
#define LAST_MINOR 14
/* _Py_DebugOffsets, which begins _PyRuntime, is an array of 64-bit numbers after this cookie. */
#define COOKIE "xdebugpy"
#define FREE_THREADED_INDEX 2

/*
 * Before 3.13 these are the offsets, which are part of each minor version's ABI. From then on the
 * interpreter publishes them, and these are their indexes in _Py_DebugOffsets.
 */
/* clang-format off */
#define NO NO_FIELD
static const struct python_offsets known[LAST_MINOR - FIRST_MINOR + 1] = {
/*	  interpreter  thread             frame                code                           objects */
	{  8,  360,    8, 176, 24, NO,    24, 32, 104, NO, NO, NO,  NO, 104, 112, 120, 40,    8, 16, 32, 32, 48 },
	{  8,  360,    8, 176, 24, NO,    24, 32,  96, NO, NO, NO,  NO, 104, 112, 120, 40,    8, 16, 32, 32, 48 },
	{ 16,  368,    8, 152, 56,  8,    48, 32,  56, NO, NO, NO, 184, 112, 128, 136, 72,    8, 16, 32, 32, 48 },
	{ 72, 1048,    8, 136, 56,  0,     8,  0,  56, 70, NO, NO, 192, 112, 128, 136, 68,    8, 16, 32, 32, 40 },
	{  9,   18,   21,  24, 23, NO,    29, 30,  31, 33, NO, NO,  43,  35,  37,  38, 39,   45, 65, 66, 68, 70 },
	{  9,   19,   24,  27, 26, NO,    32, 33,  34, 36, 38, 49,  48,  40,  42,  43, 44,   51, 75, 76, 78, 80 },
};
/* clang-format on */

const struct python_layout *_Atomic python_layout;

static uintptr_t symbol(const char *name)
{
	return (uintptr_t)loader_symbol(RTLD_DEFAULT, name);
}

static bool take_published(struct python_layout *layout)
{
	const uint64_t *published = (const uint64_t *)layout->runtime;
	int offsets[sizeof(layout->at) / sizeof(int)];

	if (memcmp(published, COOKIE, strlen(COOKIE)) != 0)
		return false;
	memcpy(offsets, &layout->at, sizeof(offsets));
	for (size_t i = 0; i < sizeof(offsets) / sizeof(*offsets); i++)
		if (offsets[i] != NO_FIELD)
			offsets[i] = (int)published[offsets[i]];
	memcpy(&layout->at, offsets, sizeof(offsets));
	if (!published[FREE_THREADED_INDEX])
		layout->at.copy_index = NO_FIELD;
	else if (layout->minor >= 14)
		layout->kind_shift = 8; /* `interned` has a byte to itself */
	return true;
}

/* Such a build's objects have a longer head. */
static bool is_special_build(void)
{
	return symbol("_Py_NegativeRefcount") || symbol("_Py_DecRefShared") ||
	       symbol("_Py_ForgetReference");
}

static bool find_layout(struct python_layout *layout)
{
	static struct omission other_version = OMISSION(
		PYTHON_LINES, "cudalat reads them only in releases of CPython 3.9 to 3.14");
	static struct omission other_build =
		OMISSION(PYTHON_LINES,
			 "cudalat cannot read them in a debug or free-threaded build before 3.13");
	const char *(*get_version)(void) = loader_symbol(RTLD_DEFAULT, "Py_GetVersion");
	const char *version = get_version ? get_version() : "";
	size_t minor = strncmp(version, "3.", 2) ? 0 : strtoul(version + 2, NULL, 10);
	char stage = version[strspn(version, ".0123456789")];

	/* A pre-release's layout may differ from the release's. */
	if (minor < FIRST_MINOR || minor > LAST_MINOR || stage == 'a' || stage == 'b' ||
	    !layout->is_initialized || !layout->this_thread || !layout->main_interpreter ||
	    !layout->runtime) {
		omission_note(&other_version);
		return false;
	}
	layout->minor = minor;
	layout->at = known[minor - FIRST_MINOR];
	if (minor >= FIRST_PUBLISHING_MINOR ? !take_published(layout) : is_special_build()) {
		omission_note(&other_build);
		return false;
	}
	/* The length and address of its UTF-8 form, and before 3.12 the length of its wide one. */
	layout->unicode = layout->at.ascii + (minor < 12 ? 24 : 16);
	return true;
}

bool python_frames_start(void)
{
	static struct python_layout layout;

	if (python_layout)
		return true;
	layout = (struct python_layout){
		.kind_shift = 2,
		.runtime = symbol("_PyRuntime"),
		.code_type = symbol("PyCode_Type"),
		.string_type = symbol("PyUnicode_Type"),
		.bytes_type = symbol("PyBytes_Type"),
		.is_initialized = loader_symbol(RTLD_DEFAULT, "Py_IsInitialized"),
		.this_thread = loader_symbol(RTLD_DEFAULT, "PyGILState_GetThisThreadState"),
		.main_interpreter = loader_symbol(RTLD_DEFAULT, "PyInterpreterState_Main"),
	};
	if (find_layout(&layout))
		python_layout = &layout;
	return python_layout;
}
