/* GIL-free mixture kernels for C and C++ extensions. There is nothing to link:
 *
 *     const mixwell_api *mixwell = mixwell_import();     in the module's init function
 *     int status = mixwell->posterior(...);              anywhere, with or without the GIL
 *
 * Arrays are packed, row by row. Functions that return int return a mixwell_status.
 */
#ifndef MIXWELL_H
#define MIXWELL_H

#include <Python.h>
#include <stdint.h>

/* A minor version only appends to mixwell_api. */
#define MIXWELL_API_MAJOR 1
#define MIXWELL_API_MINOR 0
#define MIXWELL_API_CAPSULE "mixwell.cython_api._C_API"

enum mixwell_status {
    MIXWELL_OK = 0,
    MIXWELL_BAD_ARGUMENT = 1,   /* nothing was written */
    MIXWELL_OUTSIDE_DOMAIN = 2, /* a value is NaN, infinite or impossible for the family */
    MIXWELL_UNDEFINED = 3,      /* a row has no posterior */
    MIXWELL_NO_MEMORY = 4,
    MIXWELL_BUSY = 5 /* another thread is using the sampler */
};

typedef struct mixwell_sampler mixwell_sampler;

typedef struct {
    int major, minor;

    const char *(*message)(int status);

    /* Start one of the independent streams of `key`. A generator is the four words of SFC64, as
     * in NumPy: copy them to save or restore it. Each call that draws takes one number from it. */
    void (*seed)(uint64_t *rng, uint64_t key, uint64_t stream);

    /* out[i] = log sum_j exp(a[i][j]). */
    int (*logsumexp)(const double *a, Py_ssize_t n, Py_ssize_t k, double *out);

    /* The (n, k) posterior, and the (n,) log density. `out` may be the input. Either result may
     * be NULL. Without the k `log_weights`, the input is the log joint; they are used as given.
     * After MIXWELL_UNDEFINED, the rows with no posterior hold NaN and the others are valid. */
    int (*posterior)(const double *log_density, Py_ssize_t n, Py_ssize_t k,
                     const double *log_weights, double *out, double *logpdf);

    /* A label drawn from each row's posterior, or -1 where it has none. */
    int (*sample_labels)(uint64_t *rng, const double *log_density, Py_ssize_t n, Py_ssize_t k,
                         const double *log_weights, int64_t *labels);

    /* The same from values, under a one-column normal mixture. normal_prepare normalises the
     * weights and fills normal_size(k) doubles, which may be copied and shared among threads.
     * The first is k, and the others are private. */
    Py_ssize_t (*normal_size)(Py_ssize_t k);
    int (*normal_prepare)(double *mixture, Py_ssize_t k, const double *weights, const double *mean,
                          const double *variance);
    int (*normal_posterior)(const double *mixture, const double *x, Py_ssize_t n, double *out,
                            double *logpdf);
    int (*normal_sample_labels)(uint64_t *rng, const double *mixture, const double *x,
                                Py_ssize_t n, int64_t *labels);

    /* The chain of a mixwell.Sampler, valid while that object lives. This one call needs the
     * GIL, and returns NULL with an exception set if it fails. */
    mixwell_sampler *(*borrow_sampler)(PyObject *sampler);
    Py_ssize_t (*sampler_components)(const mixwell_sampler *sampler);
    Py_ssize_t (*sampler_columns)(const mixwell_sampler *sampler);

    /* One sweep over (n, columns) data, which is not kept. `labels` may be NULL. A sweep that
     * fails leaves the sampler as it was. */
    int (*sampler_sweep)(mixwell_sampler *sampler, const double *data, Py_ssize_t n,
                         int64_t *labels);

    /* The k weights, and the (k, columns) means and variances, of a sampler of the normal family.
     * Setting them leaves what is fixed as it is. */
    int (*sampler_get_normal)(mixwell_sampler *sampler, double *weights, double *mean,
                              double *variance);
    int (*sampler_set_normal)(mixwell_sampler *sampler, const double *weights, const double *mean,
                              const double *variance);
} mixwell_api;

/* Returns NULL, with an exception set, if mixwell is missing or does not match this header. */
static inline const mixwell_api *mixwell_import(void) {
    PyObject *module = PyImport_ImportModule("mixwell.cython_api");
    if (!module) return NULL;
    Py_DECREF(module);
    const mixwell_api *api = (const mixwell_api *)PyCapsule_Import(MIXWELL_API_CAPSULE, 0);
    if (api && (api->major != MIXWELL_API_MAJOR || api->minor < MIXWELL_API_MINOR)) {
        PyErr_Format(PyExc_ImportError,
                     "this module was built for version %d.%d of mixwell's C interface, but the "
                     "installed mixwell has version %d.%d; rebuild it against that one",
                     MIXWELL_API_MAJOR, MIXWELL_API_MINOR, api->major, api->minor);
        return NULL;
    }
    return api;
}

#endif
