/* Python in a finding: the frames that led to it, and its tensor as they know it. No Python code is run for this. */
#include "base/stack.h"
#include "log/terminal/terminal.h"
#include "preload/python/python.h"
#include "preload/state/memory/allocations.h"
#include "preload/state/memory/pools.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MOST_FRAMES = 32, NAME_BYTES = 128, FILE_BYTES = 1024, GIL_WAIT_SECONDS = 1 };

/* A look at one thread's frames. If it is abandoned, the thread that was to make it frees it. */
struct look {
    _Atomic enum { LOOK_WAITING, LOOK_BEGUN, LOOK_ABANDONED } state;
    sem_t done;
    const struct python *py;
    void *thread;
    struct block block;         /* empty unless it is live */
    uint64_t address, distance; /* that the finding is about, and how far the best view starts from it */
    char tensor[4 * NAME_BYTES];
    size_t frame_count;
    struct python_frame {
        char function[NAME_BYTES], file[FILE_BYTES];
        uint32_t line;
    } frames[MOST_FRAMES];
};

static PyObject *call_method(const struct python *py, PyObject *object, const char *name)
{
    PyObject *method = python_member(object, name), *result = method ? py->PyObject_CallObject(method, NULL) : NULL;
    py->PyErr_Clear();
    py->Py_DecRef(method);
    return result;
}

/* PyTorch's Tensor and Parameter, and CuPy's ndarray. */
static void describe_if_in_block(struct look *look, PyObject *name, PyObject *object)
{
    const struct python *py = look->py;
    char type[NAME_BYTES], dtype[NAME_BYTES], shape[NAME_BYTES], contiguous[NAME_BYTES];
    python_text(python_attribute(py->PyObject_Type(object), "__name__"), type, sizeof type);
    const bool is_torch = strcmp(type, "Tensor") == 0 || strcmp(type, "Parameter") == 0;
    if (!is_torch && strcmp(type, "ndarray") != 0)
        return;
    PyObject *pointer =
        is_torch ? call_method(py, object, "data_ptr") : python_attribute(python_member(object, "data"), "ptr");
    const uint64_t address = pointer ? py->PyLong_AsUnsignedLongLong(pointer) : 0;
    const char *variable = py->PyUnicode_AsUTF8(name);
    py->PyErr_Clear();
    py->Py_DecRef(pointer);
    const uint64_t distance = address > look->address ? address - look->address : look->address - address;
    if (!variable || address < look->block.base || address >= look->block.end ||
        (*look->tensor && distance >= look->distance))
        return;
    look->distance = distance;
    PyObject *element = python_member(object, "dtype"), *sizes = python_member(object, "shape");
    python_text(is_torch ? element : python_attribute(python_attribute(element, "type"), "__name__"), dtype,
                sizeof dtype);
    python_text(sizes ? py->PySequence_Tuple(sizes) : NULL, shape, sizeof shape);
    python_text(is_torch ? call_method(py, object, "is_contiguous")
                         : python_attribute(python_member(object, "flags"), "c_contiguous"),
                contiguous, sizeof contiguous);
    py->Py_DecRef(sizes);
    snprintf(look->tensor, sizeof look->tensor, "`%.100s` (%s, shape %s%s)", variable, dtype, shape,
             strcmp(contiguous, "False") == 0 ? ", not contiguous" : "");
}

static void search_locals(struct look *look, PyObject *frame)
{
    const struct python *py = look->py;
    PyObject *locals = python_member(frame, "f_locals"), *items = locals ? py->PyMapping_Items(locals) : NULL;
    for (ssize_t i = 0; items && i < py->PyList_Size(items); i++) {
        PyObject *item = py->PyList_GetItem(items, i);
        describe_if_in_block(look, py->PyTuple_GetItem(item, 0), py->PyTuple_GetItem(item, 1));
    }
    py->PyErr_Clear();
    py->Py_DecRef(items);
    py->Py_DecRef(locals);
}

static void look_with_gil(struct look *look)
{
    const struct python *py = look->py;
    PyObject *type, *value, *traceback, *frame;
    py->PyErr_Fetch(&type, &value, &traceback);
    for (frame = py->PyThreadState_GetFrame(look->thread); frame && look->frame_count < MOST_FRAMES;) {
        struct python_frame *own = &look->frames[look->frame_count++];
        python_text(python_attribute(py->PyFrame_GetCode(frame), "co_name"), own->function, sizeof own->function);
        python_text(python_attribute(py->PyFrame_GetCode(frame), "co_filename"), own->file, sizeof own->file);
        own->line = (uint32_t)py->PyFrame_GetLineNumber(frame);
        if (look->block.end && !*look->tensor && python_file_is_users(own->file))
            search_locals(look, frame);
        PyObject *caller = py->PyFrame_GetBack(frame);
        py->Py_DecRef(frame);
        frame = caller;
    }
    py->Py_DecRef(frame);
    py->PyErr_Restore(type, value, traceback);
}

static void *look_from_aside(void *context)
{
    struct look *look = context;
    const struct python *py = look->py;
    const int gil = py->PyGILState_Ensure();
    const bool is_abandoned = atomic_exchange(&look->state, LOOK_BEGUN) == LOOK_ABANDONED;
    if (!is_abandoned)
        look_with_gil(look);
    py->PyGILState_Release(gil);
    if (is_abandoned)
        free(look);
    else
        sem_post(&look->done);
    return NULL;
}

/* The GIL's holder may be waiting for a lock that our caller holds, so another thread waits for it. False if abandoned.
 */
static bool look_without_gil(struct look *look)
{
    pthread_t helper;
    struct timespec deadline;
    sem_init(&look->done, 0, 0);
    if (!stack_spawn(&helper, look_from_aside, look))
        return true;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += GIL_WAIT_SECONDS;
    if (TEMP_FAILURE_RETRY(sem_clockwait(&look->done, CLOCK_MONOTONIC, &deadline)) != 0 &&
        atomic_exchange(&look->state, LOOK_ABANDONED) == LOOK_WAITING) {
        pthread_detach(helper);
        return false;
    }
    pthread_join(helper, NULL);
    return true;
}

static void add_frames(struct diagnostic *diagnostic, const struct look *look, struct arena *arena)
{
    struct host_frame *stack = ARENA_NEW(arena, struct host_frame, diagnostic->stack_depth + look->frame_count);
    size_t depth = 0;
    if (!stack || !look->frame_count)
        return;
    /* The interpreter's own frames, and all beyond them, say nothing that Python's do not. */
    for (const struct host_frame *native = diagnostic->stack;
         depth < diagnostic->stack_depth && !host_frame_is_interpreters(native); native++)
        stack[depth++] = *native;
    for (const struct python_frame *frame = look->frames; frame < look->frames + look->frame_count; frame++)
        stack[depth++] = (struct host_frame){arena_text(arena, frame->function), PYTHON_OBJECT,
                                             arena_text(arena, frame->file), frame->line};
    diagnostic->stack = stack;
    diagnostic->stack_depth = depth;
}

static void add_note(struct finding *finding, const struct block *block, const struct look *look, struct arena *arena)
{
    const char *origin = look && look->frame_count && python_block_is_new(block->base)
                             ? python_origin(look->frames[0].file, look->frames[0].line)
                             : block->origin;
    const char **notes = ARENA_NEW(arena, const char *, finding->note_count + 1);
    const char *note =
        arena_format(arena, "that memory %s %s, of %" PRIu64 " bytes%s%s", block->state == BLOCK_FREED ? "was" : "is",
                     look && *look->tensor ? look->tensor : "a tensor", block->size_bytes,
                     origin ? ", allocated at " : "", origin ? origin : "");
    if (!notes || !note)
        return;
    for (size_t i = 0; i < finding->note_count; i++)
        notes[i] = finding->notes[i];
    notes[finding->note_count++] = note;
    finding->notes = notes;
}

void python_annotate(struct diagnostic *diagnostic, struct arena *arena)
{
    const struct python *py = python();
    void *thread = py ? py->PyGILState_GetThisThreadState() : NULL;
    struct block block = {0};
    struct look *look = thread ? calloc(1, sizeof *look) : NULL;
    struct range whole;
    const bool is_pooled = pools_find(diagnostic->finding.allocated_address, &block);
    if (look && !is_pooled && allocations_find(diagnostic->finding.allocated_address, &whole) == LIVE)
        block = (struct block){whole.base, whole.end, BLOCK_LIVE, .size_bytes = whole.end - whole.base};
    if (look) {
        look->py = py;
        look->thread = thread;
        look->address = diagnostic->finding.allocated_address;
        look->block = block.state == BLOCK_LIVE ? block : (struct block){0};
        if (py->running_thread() == thread)
            look_with_gil(look);
        else if (!look_without_gil(look))
            look = NULL;
    }
    if (look)
        add_frames(diagnostic, look, arena);
    if (is_pooled ? block.state != BLOCK_VACANT : look && *look->tensor)
        add_note(&diagnostic->finding, &block, look, arena);
    free(look);
}
