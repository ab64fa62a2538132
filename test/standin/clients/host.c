/* A program that links nothing of CUDA's. */
#include <dirent.h>
#include <dlfcn.h>
#include <string.h>

#include "../jobs/job.h"

#pragma weak cuInit

/* TIMES: runs each plugin of $PLUGINS in a scope of its own, and then unloads them all. */
SCENARIO(plugins)
{
	const char *list = getenv("PLUGINS");

	EXPECT(list);
	for (long time = 0; time < numbers[0]; time++) {
		char *names = strdup(list);
		void *plugins[8];
		int count = 0;

		for (char *name = strtok(names, " "); name; name = strtok(NULL, " ")) {
			plugins[count] =
				dlopen(name, (time % 2 ? RTLD_NOW : RTLD_LAZY) | RTLD_LOCAL);
			EXPECT(plugins[count++]);
		}
		for (int i = 0; i < count; i++)
			CHECK(((int (*)(void))dlsym(plugins[i], "main"))());
		while (count)
			CHECK(dlclose(plugins[--count]));
		free(names);
	}
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	EXPECT(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

/* Prints what a program can tell of its surroundings. */
SCENARIO(look_around)
{
	static const char *const names[] = {
		"cuInit",	  "cuLaunchKernel",   "cuGetProcAddress_v2",
		"cuptiSubscribe", "cudaLaunchKernel", "cuserid",
		"malloc",	  "no_such_name"
	};
	void *const handles[] = { RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW) };

	printf("error at start: %d\n", dlerror() != NULL);
	printf("weak cuInit: %d\n", cuInit != NULL);
	for (size_t i = 0; i < STANDIN_LENGTH(handles); i++) {
		for (size_t j = 0; j < STANDIN_LENGTH(names); j++) {
			bool found = dlsym(handles[i], names[j]);
			const char *error = dlerror();

			printf("%zu %s: %d %d\n", i, names[j], found,
			       error && strstr(error, names[j]));
		}
	}
	printf("threads: %d\n", count_entries("/proc/self/task"));
	printf("descriptors: %d\n", count_entries("/proc/self/fd"));
	printf("user: %d\n", (int)getuid());
}
