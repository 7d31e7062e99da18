/* The quick reading of operands, and the calls that are repeated on the strength of it. All need the GIL. */
#ifndef CS_READER_H
#define CS_READER_H
#include <Python.h>

#include "calls/calls.h"

enum { CS_MOST_READ_OPERANDS = 32 };

/* reader.c. Gives the key, or null if an operand cannot be read; Python's own reader then says why. Only an
 * interrupt leaves an exception set. `kept` becomes null, or a list that must live while the memory is used.
 */
PyObject *cs_read_operands(PyObject *const *x, Py_ssize_t count, bool wants_streams, cs_place *found,
                           PyObject **kept);
PyObject *cs_reading_as_tuple(PyObject *key, const cs_place *found, Py_ssize_t count,
                              PyObject *kept); /* it takes over both references */

/* repeated.c */
bool cs_meet_packed_demands(PyObject *demands, const cs_place *places); /* bytes that hold cs_demand */

#endif
