/*
 * Included before every source of the library. Newer glibcs gave these functions new symbol
 * versions when they moved into libc; naming the first ones lets the library load on 2.28.
 */
#ifndef COMMON_GLIBC_H
#define COMMON_GLIBC_H

#if defined(__x86_64__)
#define GLIBC_FIRST "GLIBC_2.2.5"
#define GLIBC_SINCE(version) version
#elif defined(__aarch64__)
#define GLIBC_FIRST "GLIBC_2.17"
#define GLIBC_SINCE(version) GLIBC_FIRST
#else
#error "cudalat runs on x86-64 and aarch64"
#endif

/* A sanitizer must see these calls, and knows only the newest versions. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define PIN_VERSION(name, version)
#else
#define PIN_VERSION(name, version) __asm__(".symver " #name "," #name "@" version);
#endif

/* clang-format off */
PIN_VERSION(dladdr, GLIBC_FIRST)
PIN_VERSION(dladdr1, GLIBC_SINCE("GLIBC_2.3.3"))
PIN_VERSION(dlerror, GLIBC_FIRST)
PIN_VERSION(dlinfo, GLIBC_SINCE("GLIBC_2.3.3"))
PIN_VERSION(dlopen, GLIBC_FIRST)
PIN_VERSION(dlvsym, GLIBC_FIRST)
PIN_VERSION(pthread_attr_getstack, GLIBC_FIRST)
PIN_VERSION(pthread_create, GLIBC_FIRST)
PIN_VERSION(pthread_detach, GLIBC_FIRST)
PIN_VERSION(pthread_getattr_np, GLIBC_FIRST)
PIN_VERSION(pthread_getspecific, GLIBC_FIRST)
PIN_VERSION(pthread_join, GLIBC_FIRST)
PIN_VERSION(pthread_key_create, GLIBC_FIRST)
PIN_VERSION(pthread_mutex_trylock, GLIBC_FIRST)
PIN_VERSION(pthread_once, GLIBC_FIRST)
PIN_VERSION(pthread_rwlock_rdlock, GLIBC_FIRST)
PIN_VERSION(pthread_rwlock_trywrlock, GLIBC_FIRST)
PIN_VERSION(pthread_rwlock_unlock, GLIBC_FIRST)
PIN_VERSION(pthread_setspecific, GLIBC_FIRST)
PIN_VERSION(pthread_sigmask, GLIBC_FIRST)
PIN_VERSION(pthread_tryjoin_np, GLIBC_SINCE("GLIBC_2.3.3"))
PIN_VERSION(sem_init, GLIBC_FIRST)
PIN_VERSION(sem_post, GLIBC_FIRST)
PIN_VERSION(sem_wait, GLIBC_FIRST)
/* clang-format on */

#include "old_strtol.h"

#endif
