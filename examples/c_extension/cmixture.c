/* mixwell's kernels from a plain C extension. Arrays come and go as buffers. */
#define PY_SSIZE_T_CLEAN
#include <mixwell.h>

static const mixwell_api *mixwell;

/* Borrow a packed float64 array of `ndim` dimensions. */
static int get_doubles(PyObject *array, int ndim, Py_buffer *view) {
    if (PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) return -1;
    if (view->ndim == ndim && strcmp(view->format, "d") == 0) return 0;
    PyBuffer_Release(view);
    PyErr_Format(PyExc_TypeError, "expected a float64 array of %d dimension(s)", ndim);
    return -1;
}

/* Turn a status into an exception, or else the bytes into a memoryview of int64. */
static PyObject *finish(int status, PyObject *bytes) {
    if (!bytes) return NULL;
    PyObject *view = status == MIXWELL_OK ? PyMemoryView_FromObject(bytes) : NULL;
    Py_DECREF(bytes);
    if (status != MIXWELL_OK) PyErr_SetString(PyExc_ValueError, mixwell->message(status));
    PyObject *labels = view ? PyObject_CallMethod(view, "cast", "s", "q") : NULL;
    Py_XDECREF(view);
    return labels;
}

static PyObject *draw_labels(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *array;
    unsigned long long key;
    Py_buffer joint;
    if (!PyArg_ParseTuple(arguments, "OK", &array, &key) || get_doubles(array, 2, &joint) < 0)
        return NULL;
    Py_ssize_t n = joint.shape[0], k = joint.shape[1];
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, n * sizeof(int64_t));
    int status = MIXWELL_OK;
    if (bytes) {
        int64_t *labels = (int64_t *)PyByteArray_AsString(bytes);
        uint64_t rng[4];
        Py_BEGIN_ALLOW_THREADS
        mixwell->seed(rng, key, 0);
        status = mixwell->sample_labels(rng, joint.buf, n, k, NULL, labels);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&joint);
    return finish(status, bytes);
}

static PyObject *sweep(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *owner, *array;
    Py_buffer data;
    if (!PyArg_ParseTuple(arguments, "OO", &owner, &array)) return NULL;
    mixwell_sampler *sampler = mixwell->borrow_sampler(owner);
    if (!sampler || get_doubles(array, 1, &data) < 0) return NULL;
    Py_ssize_t n = data.shape[0] / mixwell->sampler_columns(sampler);
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, n * sizeof(int64_t));
    int status = MIXWELL_OK;
    if (bytes) {
        int64_t *labels = (int64_t *)PyByteArray_AsString(bytes);
        Py_BEGIN_ALLOW_THREADS
        status = mixwell->sampler_sweep(sampler, data.buf, n, labels);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&data);
    return finish(status, bytes);
}

static PyMethodDef methods[] = {
    {"draw_labels", draw_labels, METH_VARARGS,
     "draw_labels(log_joint, key): a label for each row of an (n, k) array."},
    {"sweep", sweep, METH_VARARGS,
     "sweep(sampler, data): one sweep over flattened rows. Returns their labels."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "cmixture", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit_cmixture(void) {
    mixwell = mixwell_import();
    return mixwell ? PyModule_Create(&definition) : NULL;
}
