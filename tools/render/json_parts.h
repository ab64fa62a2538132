/* The parts of the JSON report that have files of their own. */
#ifndef RENDER_JSON_PARTS_H
#define RENDER_JSON_PARTS_H

#include "json_writer.h"
#include "summary/analysis.h"

/* These add keys to the object that is open. */
void json_answer(yajl_gen json, const struct analysis *analysis);
void json_stragglers(yajl_gen json, const struct stragglers *stragglers);
void json_owner(yajl_gen json, const struct process *process);
void json_totals(yajl_gen json, const struct totals *totals);

/* An object of its own. */
void json_process(yajl_gen json, const struct process *process);

#endif
