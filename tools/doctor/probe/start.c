/*
 * Since 2.34, glibc links every program to a new version of its start-up function. The first
 * version differs only in running no constructors, and the probe has none.
 */
typedef int start_function(void *main, int argc, char **argv, void *init, void *fini,
			   void *loader_fini, void *stack_end);

start_function first_start_main, __wrap___libc_start_main;
__asm__(".symver first_start_main,__libc_start_main@" GLIBC_FIRST);

int __wrap___libc_start_main(void *main, int argc, char **argv, void *init, void *fini,
			     void *loader_fini, void *stack_end)
{
	return first_start_main(main, argc, argv, init, fini, loader_fini, stack_end);
}
