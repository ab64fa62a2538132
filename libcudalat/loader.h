/* The dynamic loader, past our own dlsym hook. These leave the job's dlerror() as it was. */
#ifndef LOADER_H
#define LOADER_H

/* dlopen with RTLD_NOW | RTLD_LOCAL and `flags`, such as RTLD_NOLOAD. */
void *loader_open(const char *name, int flags);

/* The same, trying first beside libcudalat.so and in the folder cudalat/ there. */
void *loader_open_companion(const char *name);

void *loader_symbol(void *handle, const char *name);

/* The absolute path of libcudalat.so. */
const char *loader_own_path(void);

#endif
