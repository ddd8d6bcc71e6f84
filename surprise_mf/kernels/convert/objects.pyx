"""Conversions between arrays and the lists of tuples that Surprise passes around.

New tuples hold ids and numbers, which form no cycles, so they are hidden from the garbage
collector. It would otherwise walk millions of them again and again.
"""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_SET_ITEM
from libc.math cimport NAN, isnan
from libc.stdint cimport int64_t

import numpy as np

cdef extern from *:
    """
    #if defined(__GNUC__)
    #  define prefetch(address) __builtin_prefetch(address)
    #else
    #  define prefetch(address) ((void)0)
    #endif
    """
    void prefetch(const void* address)
    void PyObject_GC_UnTrack(void* instance)
    object PyType_GenericAlloc(PyTypeObject* kind, Py_ssize_t length)


cdef class TimedRating(float):
    """A rating that carries its Unix time through splitters, testsets and pickles."""

    cdef readonly double timestamp

    def __reduce__(self):
        return timed_rating, (float(self), self.timestamp)


cpdef timed_rating(rating, double timestamp):
    cdef TimedRating result = TimedRating(rating)
    result.timestamp = timestamp
    return result


cdef inline untracked(tuple row):
    PyObject_GC_UnTrack(<void*>row)
    return row


cdef inline void prefetch_fields(list rows, Py_ssize_t k) noexcept:
    """Shuffled tuples lie all over memory: ask for later ones, then for what they point to."""
    cdef PyObject* row
    cdef Py_ssize_t field
    if k + 24 < len(rows):
        prefetch(PyList_GET_ITEM(rows, k + 24))
        prefetch(<char*>PyList_GET_ITEM(rows, k + 24) + 48)
        row = PyList_GET_ITEM(rows, k + 8)
        if type(<object>row) is tuple:
            for field in range(len(<tuple>row)):
                prefetch(PyTuple_GET_ITEM(<object>row, field))


cdef inline double time_on(rating) noexcept:
    return (<TimedRating>rating).timestamp if type(rating) is TimedRating else NAN


cdef inline double time_of(rating, stamp, read_date) except? -1:
    if stamp is None:
        return time_on(rating)
    try:
        return float(stamp)
    except (TypeError, ValueError):
        return read_date(stamp)


cdef inline int code_of(dict index, raw) except -1:
    cdef PyObject* found = PyDict_GetItemWithError(index, raw)
    if found != NULL:
        return <object>found
    cdef int code = len(index)
    index[raw] = code
    return code


cdef inline int find(dict index, raw, missed) except -2:
    cdef PyObject* found = PyDict_GetItemWithError(index, raw)
    return <object>found if found != NULL else missed(raw)


def read_ur(ur, Py_ssize_t n_users, bint wide=False):
    """A stock trainset's `ur` as (starts, items, ratings), in float32 if that loses nothing."""
    cdef list rows = [], row
    for u in range(n_users):
        entry = ur.get(u, ())
        rows.append(entry if type(entry) is list else list(entry))
    starts = np.zeros(n_users + 1, np.int64)
    starts[1:] = np.cumsum([len(row) for row in rows])
    values = np.empty(starts[n_users], np.float64 if wide else np.float32)
    result = starts, np.empty(starts[n_users], np.intc), values
    cdef int[::1] items = result[1]
    cdef double[::1] doubles = values if wide else None
    cdef float[::1] floats = None if wide else values
    cdef double rating
    # Pairs lie all over memory. Each waits in this queue while it, and then its rating, arrives.
    cdef PyObject* queue[64]
    cdef PyObject* pair
    cdef Py_ssize_t k, r = 0, place = 0, count = items.shape[0]
    row = []
    for k in range(count + 63):
        if k < count:
            while place == len(row):
                row, r, place = rows[r], r + 1, 0
            pair = queue[k & 63] = PyList_GET_ITEM(row, place)
            prefetch(pair)
            prefetch(<char*>pair + 32)
            place += 1
        if 32 <= k < count + 32:
            pair = queue[(k - 32) & 63]
            if type(<object>pair) is tuple and len(<tuple>pair) == 2:
                prefetch(PyTuple_GET_ITEM(<object>pair, 1))
                prefetch(<char*>PyTuple_GET_ITEM(<object>pair, 1) + 16)
        if k >= 63:
            items[k - 63], rating = <object>queue[(k - 63) & 63]
            if wide:
                doubles[k - 63] = rating
            elif <float>rating == rating:
                floats[k - 63] = rating
            else:
                return read_ur(ur, n_users, True)
    return result


def read_raw_ratings(list rows, read_date):
    """(user, item, rating, time) tuples as two id dicts and four arrays. No time is NaN."""
    cdef dict user_index = {}, item_index = {}
    cdef Py_ssize_t k, count = len(rows)
    arrays = np.empty(count, np.intc), np.empty(count, np.intc), np.empty(count), np.empty(count)
    cdef int[::1] users = arrays[0], items = arrays[1]
    cdef double[::1] ratings = arrays[2], times = arrays[3]
    for k in range(count):
        prefetch_fields(rows, k)
        uid, iid, rating, stamp = rows[k]
        users[k], items[k] = code_of(user_index, uid), code_of(item_index, iid)
        ratings[k], times[k] = rating, time_of(rating, stamp, read_date)
    return user_index, item_index, *arrays


def make_raw_ratings(
    list uids, list iids, const int[::1] users, const int[::1] items,
    const double[::1] ratings, const double[::1] times,
):
    cdef Py_ssize_t k
    cdef list rows = []
    cdef dict shared = {}  # most data has a handful of distinct ratings
    for k in range(users.shape[0]):
        rating = ratings[k]
        if times is not None and not isnan(times[k]):
            rating = timed_rating(rating, times[k])
            stamp = <object><int64_t>times[k] if times[k] % 1 == 0 else <object>times[k]
        else:
            stamp = None
            if len(shared) < 1000:
                rating = shared.setdefault(rating, rating)
        rows.append(untracked((uids[users[k]], iids[items[k]], rating, stamp)))
    return rows


def make_testset(list rows, read_date):
    """Drops the fourth field of raw ratings, whose time moves onto the rating."""
    cdef Py_ssize_t k
    cdef double time
    cdef list testset = []
    for k in range(len(rows)):
        prefetch_fields(rows, k)
        uid, iid, rating, stamp = rows[k]
        time = time_of(rating, stamp, read_date)
        if not isnan(time) and time != time_on(rating):
            rating = timed_rating(rating, time)
        testset.append(untracked((uid, iid, rating)))
    return testset


def read_testset(list rows, user_ids, item_ids):
    """Inner users and items (-1 if unknown) and times (NaN if none)."""
    cdef dict user_index = user_ids.original.index, item_index = item_ids.original.index
    find_user, find_item = user_ids.find, item_ids.find
    cdef Py_ssize_t k, count = len(rows)
    arrays = np.empty(count, np.intc), np.empty(count, np.intc), np.empty(count)
    cdef int[::1] users = arrays[0], items = arrays[1]
    cdef double[::1] times = arrays[2]
    for k in range(count):
        prefetch_fields(rows, k)
        uid, iid, rating = rows[k]
        users[k], items[k] = find(user_index, uid, find_user), find(item_index, iid, find_item)
        times[k] = time_on(rating)
    return arrays


def find_all(list raws, ids):
    """The inner id of each raw id, or -1."""
    cdef dict index = ids.original.index
    cdef Py_ssize_t k
    result, missed = np.empty(len(raws), np.intc), ids.find
    cdef int[::1] inner = result
    for k in range(inner.shape[0]):
        inner[k] = find(index, raws[k], missed)
    return result


def make_predictions(type kind, list rows, const double[::1] estimates, dict extras):
    """One `kind` (a five-field named tuple) per testset row, each with its own details."""
    cdef Py_ssize_t k, field
    cdef list predictions = [], columns = [(key, array.tolist()) for key, array in extras.items()]
    cdef list column
    cdef dict template = {"was_impossible": False}, details
    cdef tuple fields
    for k in range(len(rows)):
        prefetch_fields(rows, k)
        uid, iid, rating = rows[k]
        details = template.copy()
        for key, column in columns:
            details[key] = column[k]
        fields = uid, iid, rating, estimates[k], details
        prediction = PyType_GenericAlloc(<PyTypeObject*>kind, 5)
        for field in range(5):
            Py_INCREF(fields[field])
            PyTuple_SET_ITEM(prediction, field, fields[field])
        PyObject_GC_UnTrack(<void*>prediction)
        predictions.append(prediction)
    return predictions
