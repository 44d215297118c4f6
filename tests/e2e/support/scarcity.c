/* Preloaded into a proxy, it fails allocations as the file $SCARCITY says. See scarcity.py. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct plan {
    _Atomic uint64_t first; /* the number of the first to fail; 0 for none */
    _Atomic uint64_t last;
    _Atomic uint64_t one_in; /* of those between */
    _Atomic uint64_t count;
    _Atomic uint64_t failures;
} *plan;

[[gnu::tls_model("initial-exec")]] static thread_local bool exempt;

[[gnu::constructor]] static void map_plan()
{
    const char *path = getenv("SCARCITY");
    int fd = path ? open(path, O_RDWR) : -1;
    void *mapped = mmap(nullptr, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (mapped == MAP_FAILED)
        abort();
    plan = mapped;
    close(fd);
}

static bool fails()
{
    if (!plan || exempt)
        return false;
    uint64_t number = ++plan->count;
    uint64_t first = plan->first;
    uint64_t scattered = number * UINT64_C(0x9e3779b97f4a7c15);

    scattered = (scattered ^ scattered >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    if (!first || number < first || number > plan->last || scattered % plan->one_in)
        return false;
    plan->failures++;
    errno = ENOMEM;
    return true;
}

/* The C library's, or a sanitizer's. */
static void *next(void *_Atomic *found, const char *name)
{
    if (!*found)
        *found = dlsym(RTLD_NEXT, name);
    return *found;
}

void *malloc(size_t size)
{
    static void *_Atomic real;
    return fails() ? nullptr : ((void *(*)(size_t))next(&real, "malloc"))(size);
}

void *calloc(size_t nmemb, size_t size)
{
    static void *_Atomic real;
    return fails() ? nullptr : ((void *(*)(size_t, size_t))next(&real, "calloc"))(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    static void *_Atomic real;
    return size && fails() ? nullptr
                           : ((void *(*)(void *, size_t))next(&real, "realloc"))(ptr, size);
}

/* AddressSanitizer asks this for each new thread, and cannot bear a failure. */
int pthread_getattr_np(pthread_t th, pthread_attr_t *attr)
{
    static void *_Atomic real;

    exempt = true;
    int result =
        ((int (*)(pthread_t, pthread_attr_t *))next(&real, "pthread_getattr_np"))(th, attr);
    exempt = false;
    return result;
}
