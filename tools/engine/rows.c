#include "analyzer.h"
#include "order/order.h"

void rows_report(const struct analysis_options *options, const struct process *process,
		 const struct launch *launch)
{
	const struct entry *entry = launch->entry;
	const struct call *call = &entry->call;
	struct call_row call_row;

	if (call->api) {
		call_row = (struct call_row){
			process,	   call->tid,
			call->api->name,   call->kernel ? name_full(call->kernel->name) : NULL,
			call->correlation, call->enter_ns,
			call->exit_ns,	   call->result,
		};
		if (options->on_call)
			options->on_call(&call_row, options->context);
	}
	for (uint32_t i = 0; options->on_operation && i < entry->work_count; i++) {
		const struct work *work = &entry_work(entry)[i];
		bool timed = work_is_timed(work);
		bool known = work == launch->work && launch->ready_ns != UNKNOWN_NS &&
			     !work_is_estimated(work);

		const struct operation_row row = {
			.process = process,
			.call = call->api ? &call_row : NULL,
			.kind = work->kind,
			.name = name_full(work->name),
			.correlation = call->correlation,
			.size = work->size,
			.is_estimated = work_is_estimated(work),
			.device = work_is_on_gpu(work) && work->device != CUDALAT_NO_DEVICE
					  ? work->device
					  : -1,
			.stream = work->stream,
			.start_ns = timed ? work->start_ns : UNKNOWN_NS,
			.end_ns = timed ? work->end_ns : UNKNOWN_NS,
			.queue_ns = entry_queue_ns(entry, work),
			.wait_ns = known ? launch->ready_ns - call->exit_ns : UNKNOWN_NS,
			.delay_ns = known ? MAX(work->start_ns - launch->ready_ns, 0) : UNKNOWN_NS,
		};

		options->on_operation(&row, options->context);
	}
}
