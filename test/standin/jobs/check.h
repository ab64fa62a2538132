/* A job that finds something wrong says where, and exits with status 99. */
#ifndef STANDIN_CHECK_H
#define STANDIN_CHECK_H

#include <unistd.h>

#include "../standin.h"

#define EXPECT(condition) ((condition) ? (void)0 : job_failed(__FILE__, __LINE__, #condition, 0))
/* For calls that return 0 on success. */
#define CHECK(call) check_result(__FILE__, __LINE__, #call, call)

static inline _Noreturn void job_failed(const char *file, int line, const char *what, long result)
{
	fprintf(stderr, "%s:%d: %s gave %ld\n", file, line, what, result);
	_exit(99);
}

static inline void check_result(const char *file, int line, const char *what, long result)
{
	if (result)
		job_failed(file, line, what, result);
}

#endif
