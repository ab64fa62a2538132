/* Where this process's CPython keeps what we read of it. */
#ifndef EVIDENCE_PYTHON_LAYOUT_H
#define EVIDENCE_PYTHON_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#define NO_FIELD (-1)

/* Offsets of fields, on 64-bit Linux. */
struct python_offsets {
	int threads;	  /* PyInterpreterState: tstate_head or threads.head */
	int gil;	  /* in that, or before 3.12 in _PyRuntime: the GIL's last_holder */
	int next_thread;  /* PyThreadState: next */
	int pthread;	  /* thread_id */
	int thread_frame; /* frame, cframe or current_frame */
	int cframe_frame; /* _PyCFrame: current_frame */
	int previous;	  /* of a frame: f_back or previous */
	int code;	  /* f_code or f_executable */
	int position;	  /* f_lasti, prev_instr or instr_ptr */
	int owner;
	int copy_index; /* tlbc_index: which thread's copy of the bytecode it runs */
	int copies;	/* PyCodeObject: co_tlbc */
	int bytecode;	/* co_code_adaptive, which a pointer `position` points into */
	int file;	/* co_filename */
	int function;	/* co_name or co_qualname */
	int lines;	/* co_lnotab or co_linetable */
	int first_line; /* co_firstlineno */
	int type;	/* PyObject: ob_type */
	int size;	/* ob_size, or a string's length */
	int bytes;	/* PyBytesObject: ob_sval */
	int state;	/* PyASCIIObject: state */
	int ascii;	/* sizeof(PyASCIIObject) */
};

struct python_layout {
	struct python_offsets at;
	unsigned minor;
	int kind_shift; /* of the bits `kind`, `compact` and `ascii` in a string's state */
	int unicode;	/* sizeof(PyCompactUnicodeObject) */
	uintptr_t runtime, code_type, string_type, bytes_type;
	int (*is_initialized)(void);
	uintptr_t (*this_thread)(void);
	uintptr_t (*main_interpreter)(void);
};

/* NULL without Python, before python_frames_start(), or if that failed. */
extern const struct python_layout *_Atomic python_layout;

#endif
