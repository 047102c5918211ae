#include "preload/process/loader.h"
#include "preload/python/python.h"

#include <dlfcn.h>
#include <stdio.h>

enum { UNKNOWN, FILLING, KNOWN };

static struct python table;
static _Atomic int state;

static bool fill(void)
{
    bool is_whole = true;
#define FIND(result, name, parameters) is_whole = is_whole && (table.name = loader_symbol(RTLD_DEFAULT, #name));
    PYTHON_FUNCTIONS(FIND)
#undef FIND
    /* Python 3.13 gave it a public name. */
    table.running_thread = loader_symbol(RTLD_DEFAULT, "PyThreadState_GetUnchecked");
    if (!table.running_thread)
        table.running_thread = loader_symbol(RTLD_DEFAULT, "_PyThreadState_UncheckedGet");
    dlerror();
    return is_whole && table.running_thread;
}

/* No thread waits for another here, since that one may be waiting for the loader's lock. */
const struct python *python(void)
{
    if (state == UNKNOWN && atomic_compare_exchange_strong(&state, &(int){UNKNOWN}, FILLING))
        state = fill() ? KNOWN : UNKNOWN;
    return state == KNOWN && table.Py_IsInitialized() ? &table : NULL;
}

PyObject *python_member(PyObject *object, const char *name)
{
    PyObject *member = object ? table.PyObject_GetAttrString(object, name) : NULL;
    if (!member)
        table.PyErr_Clear();
    return member;
}

PyObject *python_attribute(PyObject *object, const char *name)
{
    PyObject *member = python_member(object, name);
    table.Py_DecRef(object);
    return member;
}

bool python_text(PyObject *object, char *text, size_t capacity)
{
    PyObject *string = object ? table.PyObject_Str(object) : NULL;
    const char *bytes = string ? table.PyUnicode_AsUTF8(string) : NULL;
    copy_shortened(text, capacity, bytes ? bytes : "");
    table.PyErr_Clear();
    table.Py_DecRef(string);
    table.Py_DecRef(object);
    return bytes != NULL;
}
