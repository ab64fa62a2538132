/* Streams JSON to a file. Each value takes its key, which is NULL outside an object. */
#ifndef RENDER_JSON_WRITER_H
#define RENDER_JSON_WRITER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <yajl/yajl_gen.h>

/* Raised when a key changes its meaning or goes; not when one is added. */
#define JSON_SCHEMA 1

/* Opens the outermost object. */
yajl_gen json_begin(FILE *file, bool indented);
void json_finish(yajl_gen json);

void json_object(yajl_gen json, const char *key);
void json_end_object(yajl_gen json);
void json_array(yajl_gen json, const char *key);
void json_end_array(yajl_gen json);

void json_null(yajl_gen json, const char *key);
void json_bool(yajl_gen json, const char *key, bool value);
/* NULL and the empty string give null. The text is made safe. */
void json_text(yajl_gen json, const char *key, const char *text);
void json_count(yajl_gen json, const char *key, uint64_t count);
/* 0 gives null. */
void json_id(yajl_gen json, const char *key, uint64_t id);
/* A negative number gives null. */
void json_index(yajl_gen json, const char *key, int64_t index);
/* UNKNOWN_NS gives null. */
void json_ns(yajl_gen json, const char *key, int64_t ns);
/* A negative one is null. */
void json_share(yajl_gen json, const char *key, double share);
/* `digits` must be a number as JSON writes it. */
void json_number(yajl_gen json, const char *key, const char *digits);

#endif
