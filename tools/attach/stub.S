/* The code that inject.c puts into a target. Here it is only data. */
#if defined(__x86_64__)

#include <sys/syscall.h>

/* Where the members of struct parameters lie. %rbx points to it throughout. */
#define DLOPEN 0
#define DLSYM 8
#define DLERROR 16
#define PTHREAD_CREATE 24
#define PTHREAD_DETACH 32
#define ERRNO_LOCATION 40
#define FILE 48
#define FILE_BYTES 56
#define PATH 64
#define ENTRY 128

#define RTLD_NOW 2

	.section .rodata
	.globl	stub_start, stub_end

/* On the borrowed thread, whose registers are all restored later: starts the loading thread. */
stub_start:
	mov	%rdi, %rbx
	push	%rax			/* room for a pthread_t */
	call	*ERRNO_LOCATION(%rbx)
	mov	%rax, %r12
	mov	(%r12), %r13d
	mov	%rsp, %rdi
	xor	%esi, %esi
	lea	.Lload(%rip), %rdx
	mov	%rbx, %rcx
	call	*PTHREAD_CREATE(%rbx)
	mov	%r13d, (%r12)
	mov	%eax, %edi		/* the result, which the tool reads at the system call */
	pop	%rax
	mov	$SYS_getpid, %eax
	syscall
	ret

/* On the new thread: dlopen(path), dlsym(entry), close(file), entry(). */
.Lload:
	endbr64
	push	%rbx
	push	%r12
	push	%rax
	mov	%rdi, %rbx
	mov	%fs:0x10, %rdi		/* pthread_self() */
	call	*PTHREAD_DETACH(%rbx)
	lea	PATH(%rbx), %rdi
	mov	$RTLD_NOW, %esi
	call	*DLOPEN(%rbx)
	test	%rax, %rax
	jz	.Lcheck
	mov	%rax, %rdi
	lea	ENTRY(%rbx), %rsi
	call	*DLSYM(%rbx)
.Lcheck:
	mov	%rax, %r12
	test	%rax, %rax
	jnz	.Lclose

	/* pwrite(file, dlerror(), its length, file_bytes) */
	call	*DLERROR(%rbx)
	mov	%rax, %rsi
	xor	%edx, %edx
.Lmeasure:
	cmpb	$0, (%rsi,%rdx)
	je	.Lcomplain
	inc	%edx
	jmp	.Lmeasure
.Lcomplain:
	mov	FILE(%rbx), %rdi
	mov	FILE_BYTES(%rbx), %r10
	mov	$SYS_pwrite64, %eax
	syscall

.Lclose:
	mov	FILE(%rbx), %rdi
	mov	$SYS_close, %eax
	syscall
	test	%r12, %r12
	jz	.Lend
	call	*%r12
.Lend:
	pop	%rax
	pop	%r12
	pop	%rbx
	ret
stub_end:

#endif

	.section .note.GNU-stack, "", %progbits
