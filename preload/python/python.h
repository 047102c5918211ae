/*
 * The Python interpreter that the process may have. We are not linked to one, and use calls that are the same from
 * 3.9 on. Nothing here takes the GIL on a thread of the program's, where that could deadlock.
 */
#ifndef PRELOAD_PYTHON_PYTHON_H
#define PRELOAD_PYTHON_PYTHON_H

#include "preload/process/process.h"

#include <sys/types.h>

typedef struct python_object PyObject;

/* clang-format off */
#define PYTHON_FUNCTIONS(X) \
    X(int, Py_IsInitialized, (void)) \
    X(int, Py_AddPendingCall, (int (*call)(void *), void *argument)) \
    X(void, Py_DecRef, (PyObject *object)) \
    X(PyObject *, Py_CompileString, (const char *source, const char *file, int start)) \
    X(PyObject *, PyEval_EvalCode, (PyObject *code, PyObject *globals, PyObject *locals)) \
    X(PyObject *, PyEval_GetFrame, (void)) \
    X(PyObject *, PyEval_GetBuiltins, (void)) \
    X(int, PyGILState_Ensure, (void)) \
    X(void, PyGILState_Release, (int state)) \
    X(void *, PyGILState_GetThisThreadState, (void)) \
    X(PyObject *, PyThreadState_GetFrame, (void *thread)) \
    X(PyObject *, PyFrame_GetBack, (PyObject *frame)) \
    X(PyObject *, PyFrame_GetCode, (PyObject *frame)) \
    X(int, PyFrame_GetLineNumber, (PyObject *frame)) \
    X(PyObject *, PyImport_GetModuleDict, (void)) \
    X(PyObject *, PyDict_New, (void)) \
    X(PyObject *, PyDict_GetItemString, (PyObject *dictionary, const char *key)) \
    X(int, PyDict_SetItemString, (PyObject *dictionary, const char *key, PyObject *value)) \
    X(PyObject *, PyMapping_Items, (PyObject *mapping)) \
    X(ssize_t, PyList_Size, (PyObject *list)) \
    X(PyObject *, PyList_GetItem, (PyObject *list, ssize_t index)) \
    X(PyObject *, PyTuple_GetItem, (PyObject *tuple, ssize_t index)) \
    X(PyObject *, PySequence_Tuple, (PyObject *sequence)) \
    X(PyObject *, PyObject_GetAttrString, (PyObject *object, const char *name)) \
    X(PyObject *, PyObject_CallObject, (PyObject *callable, PyObject *arguments)) \
    X(PyObject *, PyObject_Type, (PyObject *object)) \
    X(PyObject *, PyObject_Str, (PyObject *object)) \
    X(const char *, PyUnicode_AsUTF8, (PyObject *text)) \
    X(unsigned long long, PyLong_AsUnsignedLongLong, (PyObject *number)) \
    X(void, PyErr_Clear, (void)) \
    X(void, PyErr_Fetch, (PyObject **type, PyObject **value, PyObject **traceback)) \
    X(void, PyErr_Restore, (PyObject *type, PyObject *value, PyObject *traceback))
/* clang-format on */

struct python {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are a type and a list of parameters */
#define DECLARE_FUNCTION(result, name, parameters) result(*name) parameters;
    PYTHON_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
    void *(*running_thread)(void); /* the state of this thread if it holds the GIL; else another's, or NULL */
};

/* api.c */

/* NULL unless an interpreter is running. */
const struct python *python(void);
/* These need the GIL, accept NULL, and leave no exception. The first two give up the reference that they are given. */
PyObject *python_attribute(PyObject *object, const char *name);
/* False, with an empty text, if it has none. */
bool python_text(PyObject *object, char *text, size_t capacity);
/* A new reference to the same. */
PyObject *python_member(PyObject *object, const char *name);

/* findings.c: adds this thread's Python frames, and the tensor that the finding is about. */
void python_annotate(struct diagnostic *diagnostic, struct arena *arena);

/* origins.c */

/* The block gets the Python line that is running, as soon as that can be known. It may be called without the GIL. */
void python_note_block(uint64_t base);
/* That takes a microsecond, so it stops in a program that launches no kernel of its own for long. This resumes it. */
void python_want_origins(void);
/* Whether that is still to come, so that the line has not ended yet. */
bool python_block_is_new(uint64_t base);
/* "train.py:12", as a text that lasts; or NULL. */
const char *python_origin(const char *file, unsigned line);

#endif
