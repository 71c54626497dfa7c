# How many of the `workers` to use on `count` items that take about `work` ns in all.
cdef Py_ssize_t threads_for(Py_ssize_t workers, Py_ssize_t count, double work) except -1

# Have one of the workers `work_on` each item below `count`, each worker in a thread of its own and
# in ascending order. Of several errors, the earliest item's is raised. However this ends, no thread
# is then at work.
cdef int share(list workers, Py_ssize_t count, double work) except -1
