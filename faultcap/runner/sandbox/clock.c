/* Preloaded into a workspace's processes. It shifts the wall clock by the nanoseconds in the file that FAULTCAP_CLOCK
   names, and leaves the monotonic clock alone. A deadline on the wall clock is shifted back, so waits keep real time. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000LL
#define NEXT(name) static __typeof__(name) *next; if (!next) next = dlsym(RTLD_NEXT, #name)

static const volatile int64_t *shift;
static int (*real_clock)(clockid_t, struct timespec *);

__attribute__((constructor)) static void start(void) {
    const char *path = getenv("FAULTCAP_CLOCK");
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    void *mapped = file < 0 ? MAP_FAILED : mmap(NULL, sizeof *shift, PROT_READ, MAP_SHARED, file, 0);
    if (file >= 0) close(file);
    if (mapped != MAP_FAILED) shift = mapped;
    real_clock = dlsym(RTLD_NEXT, "clock_gettime");
}

static int is_wall(clockid_t clock) { return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE; }

static struct timespec moved(struct timespec at, int sign) {
    int64_t by = shift ? sign * *shift : 0, nanoseconds = at.tv_nsec + by % SECOND + SECOND;
    if (at.tv_sec > INT64_MAX / 2) return at; /* It means "for ever". */
    at.tv_sec += by / SECOND + nanoseconds / SECOND - 1;
    at.tv_nsec = nanoseconds % SECOND;
    return at;
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    /* An allocator may ask for the time before `start` has run. */
    int failed = real_clock ? real_clock(clock, now) : syscall(SYS_clock_gettime, clock, now);
    if (!failed && is_wall(clock)) *now = moved(*now, 1);
    return failed;
}

int timespec_get(struct timespec *now, int base) { return base == TIME_UTC && !clock_gettime(CLOCK_REALTIME, now); }

int shifted_gettimeofday(struct timeval *now, void *zone) __asm__("gettimeofday");
int shifted_gettimeofday(struct timeval *now, void *zone) {
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    if (now) *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    if (zone) *(struct timezone *)zone = (struct timezone){0, 0};
    return 0;
}

time_t time(time_t *now) {
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    return now ? *now = exact.tv_sec : exact.tv_sec;
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until) {
    static __typeof__(pthread_cond_timedwait) *next;
#ifdef __GLIBC__
    if (!next) next = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2"); /* dlsym may give an older one. */
#endif
    if (!next) next = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
    /* A condition does not tell which clock it has, so take the one that the deadline is nearer to. */
    struct timespec wall, monotonic, real = moved(*until, -1);
    clock_gettime(CLOCK_REALTIME, &wall);
    clock_gettime(CLOCK_MONOTONIC, &monotonic);
    return next(condition, mutex, llabs(until->tv_sec - wall.tv_sec) < llabs(until->tv_sec - monotonic.tv_sec) ? &real : until);
}

int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *until) {
    NEXT(pthread_mutex_timedlock);
    struct timespec real = moved(*until, -1);
    return next(mutex, &real);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *until) {
    NEXT(sem_timedwait);
    struct timespec real = moved(*until, -1);
    return next(semaphore, &real);
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *until, struct timespec *left) {
    NEXT(clock_nanosleep);
    struct timespec real = is_wall(clock) && flags & TIMER_ABSTIME ? moved(*until, -1) : *until;
    return next(clock, flags, &real, left);
}
