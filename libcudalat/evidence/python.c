/*
 * Records Python's collections through gc.callbacks, using only the stable API.
 *
 * A short-lived thread of ours takes the GIL and adds the callback. That works whichever thread
 * starts CUDA, also while the main one is blocked, and never runs Python inside the job's own code,
 * where it could swallow a KeyboardInterrupt. A pending call has the main thread wait for it;
 * Python runs those before it finalizes, so the thread never meets a dying interpreter.
 */
#include "python.h"

#include <dlfcn.h>
#include <stddef.h>

#include "base/guest.h"
#include "base/loader.h"
#include "omission.h"
#include "record/record.h"

/* Shorter ones, of which a job can have thousands a second, explain no stall. */
#define SHORTEST_COLLECTION_NS 10000
#define PATIENCE_NS 200000000
#define METH_VARARGS 1

typedef struct python_object object;

struct method {
	const char *name;
	object *(*function)(object *self, object *arguments);
	int flags;
	const char *doc;
};

#define STABLE_API(F)                                                         \
	F(int, Py_IsInitialized, (void))                                      \
	F(int, Py_AddPendingCall, (int (*)(void *), void *))                  \
	F(int, PyGILState_Ensure, (void))                                     \
	F(void, PyGILState_Release, (int))                                    \
	F(void *, PyEval_SaveThread, (void))                                  \
	F(void, PyEval_RestoreThread, (void *))                               \
	F(object *, PyImport_ImportModule, (const char *))                    \
	F(object *, PyObject_GetAttrString, (object *, const char *))         \
	F(object *, PyObject_CallFunctionObjArgs, (object *, ...))            \
	F(object *, PyCFunction_NewEx, (struct method *, object *, object *)) \
	F(int, PyList_Append, (object *, object *))                           \
	F(object *, PyTuple_GetItem, (object *, ptrdiff_t))                   \
	F(object *, PyDict_GetItemString, (object *, const char *))           \
	F(int, PyUnicode_CompareWithASCIIString, (object *, const char *))    \
	F(long, PyLong_AsLong, (object *))                                    \
	F(object *, Py_BuildValue, (const char *, ...))                       \
	F(void, PyErr_Clear, (void))                                          \
	F(void, Py_DecRef, (object *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration. */
#define DECLARE(type, name, parameters) static type(*name) parameters;
STABLE_API(DECLARE)

static const char *const NOT_YET = "Python has not yet let go of the GIL";
static const char *_Atomic obstacle;
static struct gate installing;
static bool has_frames;
static atomic_bool is_here, is_collecting;

static bool find_api(void)
{
	bool found = true;

#define FIND(type, name, parameters) found = found && ((name) = loader_symbol(RTLD_DEFAULT, #name));
	STABLE_API(FIND)
	return found;
}

static object *none(void)
{
	return Py_BuildValue("");
}

/* Called as callback(phase, info). Collections do not overlap. */
static object *on_collection(object *self, object *arguments)
{
	static int64_t start_ns;
	object *phase = PyTuple_GetItem(arguments, 0), *info = PyTuple_GetItem(arguments, 1);

	(void)self;
	if (!phase || !info)
		return NULL;
	is_collecting = !PyUnicode_CompareWithASCIIString(phase, "start");
	if (is_collecting) {
		start_ns = now_ns();
	} else if (start_ns) {
		if (recording() && now_ns() - start_ns >= SHORTEST_COLLECTION_NS) {
			object *generation = PyDict_GetItemString(info, "generation");

			record_span(CUDALAT_SPAN_PYTHON_GC, start_ns,
				    generation ? PyLong_AsLong(generation) : 0);
		}
		start_ns = 0;
	}
	return none();
}

/* Finalizing frees the frames of daemon threads, which may still be calling CUDA. */
static object *on_exit_of_python(object *self, object *arguments)
{
	(void)self;
	(void)arguments;
	gate_close_for_exit(&python_gate, PATIENCE_NS);
	return none();
}

/* Passes `method` to `module_name.attribute`, by a call or else by appending it. */
static bool hand_over(struct method *method, const char *module_name, const char *attribute,
		      bool call)
{
	object *module = PyImport_ImportModule(module_name);
	object *target = module ? PyObject_GetAttrString(module, attribute) : NULL;
	object *function = target ? PyCFunction_NewEx(method, NULL, NULL) : NULL;
	object *result =
		function && call ? PyObject_CallFunctionObjArgs(target, function, NULL) : NULL;
	bool done = call ? result != NULL : function && !PyList_Append(target, function);

	PyErr_Clear();
	Py_DecRef(result);
	Py_DecRef(function);
	Py_DecRef(target);
	Py_DecRef(module);
	return done;
}

static void report(const char *reason)
{
	obstacle = reason;
	record_capability(CUDALAT_CAPABILITY_PYTHON, reason);
}

/* Neither collections nor lines will be recorded. */
static void give_up(const char *reason)
{
	static struct omission lines = OMISSION(PYTHON_LINES, NULL);

	if (!lines.reason)
		lines.reason = reason;
	omission_note(&lines);
	report(reason);
}

/* PyPy's functions have names of their own. */
static bool has_other_python(void)
{
	return Py_IsInitialized || loader_symbol(RTLD_DEFAULT, "PyPy_IsInitialized");
}

static void *install(void *unused)
{
	static struct method collection = { "cudalat_gc", on_collection, METH_VARARGS, NULL };
	static struct method leaving = { "cudalat_exit", on_exit_of_python, METH_VARARGS, NULL };
	static struct omission no_exit =
		OMISSION(PYTHON_LINES, "Python refused an addition to atexit");

	if (Py_IsInitialized()) {
		int state = PyGILState_Ensure();

		if (has_frames && !hand_over(&leaving, "atexit", "register", true)) {
			gate_close(&python_gate, 0);
			omission_note(&no_exit);
		}
		report(hand_over(&collection, "gc", "callbacks", false)
			       ? NULL
			       : "Python refused an addition to gc.callbacks");
		PyGILState_Release(state);
	}
	gate_leave(&installing);
	return unused;
}

static int wait_for_install(void *unused)
{
	(void)unused;
	/* A forked child inherits the pending call, but not the thread. */
	if (installing.inside && recording()) {
		void *thread = PyEval_SaveThread();

		gate_close(&installing, PATIENCE_NS);
		PyEval_RestoreThread(thread);
	}
	return 0;
}

bool python_is_here(void)
{
	return is_here;
}

bool python_is_collecting(void)
{
	return is_collecting;
}

void python_start(void)
{
	static bool begun;

	if (begun) {
		const char *reason = obstacle;

		record_capability(CUDALAT_CAPABILITY_PYTHON, reason);
		if (obstacle != reason)
			record_capability(CUDALAT_CAPABILITY_PYTHON, obstacle);
		return;
	}

	bool has_api = find_api();

	is_here = has_api || has_other_python();
	if (!has_api) {
		if (is_here)
			give_up("this Python is not CPython 3");
		else
			report(NULL);
		return;
	}
	if (!Py_IsInitialized()) {
		give_up("Python was not running when recording began");
		return;
	}
	gate_enter(&installing);
	if (Py_AddPendingCall(wait_for_install, NULL)) {
		gate_leave(&installing);
		give_up("Python's queue of pending calls was full");
		return;
	}
	begun = true;
	has_frames = python_frames_start();
	report(NOT_YET);
	if (!guest_thread_start(NULL, "cudalat-python", install, NULL)) {
		gate_close(&python_gate, 0);
		gate_leave(&installing);
		give_up("no thread could be started");
	}
}
