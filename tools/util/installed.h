/* Finds the files that were installed with the tool. */
#ifndef UTIL_INSTALLED_H
#define UTIL_INSTALLED_H

/* Takes such as "lib/libcudalat.so", which need not exist. NULL without /proc; g_free() it. */
char *installed_path(const char *relative);

#endif
