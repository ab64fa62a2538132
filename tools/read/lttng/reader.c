/* LTTng's traces: one pass through libbabeltrace2 sorts their events into a spool per process. */
#include <babeltrace2/babeltrace.h>

#include "mapping.h"
#include "salvage.h"
#include "spool.h"
#include "util/installed.h"

#define MAX_PROCESSES 16384
/* babeltrace2 reads CTF 2 only under this version of its message protocol, which came with 2.1. */
#define CTF_2_MIP 1

struct session {
	const char *path;
	GHashTable *mappings;  /* by event class */
	GHashTable *processes; /* spools, by pid and instance */
	GPtrArray *spools;
	GArray *losses;
	struct salvage salvage;
	bool damage_reported;
	cudalat_event_set enabled;
	int64_t latest_ns;
	bool failed;
	struct error *error;
};

static const struct mapping *mapping_of(struct session *session, const bt_event_class *class)
{
	struct mapping *mapping = g_hash_table_lookup(session->mappings, class);
	const char *misfit;

	if (mapping)
		return mapping;
	mapping = mapping_new(class, &misfit);
	if (misfit)
		session->failed =
			!fail(session->error,
			      "%s: %s lacks cudalat's field `%s`, or has it with another type",
			      session->path, bt_event_class_get_name(class), misfit);
	g_hash_table_insert(session->mappings, (void *)class, mapping);
	return mapping;
}

static void note_enabled(struct session *session, const bt_stream *stream)
{
	const bt_stream_class *class = bt_stream_borrow_class_const(stream);

	for (uint64_t i = 0; i < bt_stream_class_get_event_class_count(class); i++) {
		const bt_event_class *event =
			bt_stream_class_borrow_event_class_by_index_const(class, i);

		session->enabled |= CUDALAT_EVENT_BIT(mapping_of(session, event)->type);
	}
}

/* Buffers are shared, so a loss may be any living process's. Its count goes to the first. */
static void pass_on_losses(struct session *session, struct spool *spool)
{
	for (; spool->losses_seen < session->losses->len; spool->losses_seen++) {
		struct cudalat_loss *loss =
			&g_array_index(session->losses, struct cudalat_loss, spool->losses_seen);
		struct cudalat_event event = { CUDALAT_EVENT_LOSS, .loss = *loss };

		/* The lost events were emitted late, so they may be about earlier times. */
		event.loss.start_ns = MIN(loss->start_ns, spool->complete_ns ?: spool->first.at_ns);
		loss->count = 0;
		spool_write(spool, &event);
	}
}

static void add_damage(struct session *session, uint64_t bytes, const char *reason)
{
	struct cudalat_loss loss = { session->latest_ns,
				     MAX(session->latest_ns, session->salvage.end_ns), bytes,
				     CUDALAT_LOSS_DAMAGE, reason };

	g_array_append_val(session->losses, loss);
}

static void report_damage_before(struct session *session, int64_t ns)
{
	const struct damage *damage = &session->salvage.damage;

	if (damage->bytes && !session->damage_reported && session->salvage.start_ns <= ns) {
		add_damage(session, damage->bytes, damage->reason);
		session->damage_reported = true;
	}
}

static struct spool *add_process(struct session *session, const bt_message *message, int32_t pid)
{
	const bt_clock_snapshot *stamp =
		bt_message_event_borrow_default_clock_snapshot_const(message);
	const bt_trace *trace = bt_stream_borrow_trace_const(
		bt_event_borrow_stream_const(bt_message_event_borrow_event_const(message)));
	const bt_value *host =
		bt_trace_borrow_environment_entry_value_by_name_const(trace, "hostname");
	int64_t wall_ns = 0;
	struct spool *spool;

	if (session->spools->len == MAX_PROCESSES) {
		fail(session->error, "%s: holds more than the limit of %d processes", session->path,
		     MAX_PROCESSES);
		return NULL;
	}
	if (bt_clock_snapshot_get_ns_from_origin(stamp, &wall_ns))
		bt_current_thread_clear_error();
	spool = spool_new(session->path,
			  host && bt_value_is_string(host) ? bt_value_string_get(host) : "", pid,
			  (struct cudalat_clock){ session->latest_ns, wall_ns }, session->error);
	if (!spool)
		return NULL;
	spool->losses_seen = session->losses->len;
	while (spool->losses_seen &&
	       g_array_index(session->losses, struct cudalat_loss, spool->losses_seen - 1).end_ns >=
		       session->latest_ns)
		spool->losses_seen--;
	g_ptr_array_add(session->spools, spool);
	return spool;
}

static void take_event(struct session *session, const bt_message *message)
{
	const bt_event *from = bt_message_event_borrow_event_const(message);
	const struct mapping *mapping = mapping_of(session, bt_event_borrow_class_const(from));
	struct cudalat_event event;
	struct origin origin;
	struct spool *spool;
	void *key;

	if (mapping->type == EVENT_FOREIGN ||
	    !bt_message_event_borrow_stream_class_default_clock_class_const(message))
		return;
	/* LTTng's clock is the library's: nanoseconds of CLOCK_MONOTONIC. */
	session->latest_ns = (int64_t)bt_clock_snapshot_get_value(
		bt_message_event_borrow_default_clock_snapshot_const(message));
	report_damage_before(session, session->latest_ns);
	origin = mapping_read(mapping, bt_event_borrow_payload_field_const(from), &event);
	key = GSIZE_TO_POINTER((uint64_t)origin.instance << 32 | (uint32_t)origin.pid);
	spool = g_hash_table_lookup(session->processes, key);
	if (!spool && (spool = add_process(session, message, origin.pid)))
		g_hash_table_insert(session->processes, key, spool);
	if (!spool || (event.type == CUDALAT_EVENT_PROCESS &&
		       !check_format(session->path, event.process.format, session->error))) {
		session->failed = true;
		return;
	}
	if (spool->written)
		pass_on_losses(session, spool);
	spool_write(spool, &event);
}

static void take_loss(struct session *session, const bt_message *message)
{
	struct cudalat_loss loss = { session->latest_ns, session->latest_ns, 0, CUDALAT_LOSS_OUTPUT,
				     "LTTng discarded events; give its channel larger buffers" };
	const bt_clock_snapshot *start = NULL, *end = NULL;
	uint64_t count = 0;

	if (bt_message_get_type(message) == BT_MESSAGE_TYPE_DISCARDED_EVENTS) {
		if (bt_stream_class_discarded_events_have_default_clock_snapshots(
			    bt_stream_borrow_class_const(
				    bt_message_discarded_events_borrow_stream_const(message)))) {
			start = bt_message_discarded_events_borrow_beginning_default_clock_snapshot_const(
				message);
			end = bt_message_discarded_events_borrow_end_default_clock_snapshot_const(
				message);
		}
		if (bt_message_discarded_events_get_count(message, &count) ==
		    BT_PROPERTY_AVAILABILITY_AVAILABLE)
			loss.count = count;
	} else {
		if (bt_stream_class_discarded_packets_have_default_clock_snapshots(
			    bt_stream_borrow_class_const(
				    bt_message_discarded_packets_borrow_stream_const(message)))) {
			start = bt_message_discarded_packets_borrow_beginning_default_clock_snapshot_const(
				message);
			end = bt_message_discarded_packets_borrow_end_default_clock_snapshot_const(
				message);
		}
		loss.reason =
			"LTTng overwrote whole packets, and does not say how many events they held";
	}
	if (start) {
		loss.start_ns = (int64_t)bt_clock_snapshot_get_value(start);
		loss.end_ns = (int64_t)bt_clock_snapshot_get_value(end);
	}
	g_array_append_val(session->losses, loss);
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
								  void *data)
{
	struct session *session = data;
	bt_message_array_const messages;
	uint64_t count;
	bt_message_iterator_next_status status =
		bt_message_iterator_next(iterator, &messages, &count);

	if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
		return status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END
			       ? BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END
			       : BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
	for (uint64_t i = 0; i < count; i++) {
		bt_message_type type = bt_message_get_type(messages[i]);

		if (type == BT_MESSAGE_TYPE_EVENT && !session->failed)
			take_event(session, messages[i]);
		else if (type == BT_MESSAGE_TYPE_STREAM_BEGINNING)
			note_enabled(session,
				     bt_message_stream_beginning_borrow_stream_const(messages[i]));
		else if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS ||
			 type == BT_MESSAGE_TYPE_DISCARDED_PACKETS)
			take_loss(session, messages[i]);
		bt_message_put_ref(messages[i]);
	}
	return session->failed ? BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END
			       : BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

/* The trace's streams, one for each CPU, merged by time into consume(). */
static bool run_graph(struct session *session, bt_graph *graph, const bt_plugin *ctf,
		      const bt_plugin *utils, const bt_value *parameters)
{
	const bt_component_source *files;
	const bt_component_filter *muxer;
	const bt_component_sink *sink;

	if (bt_graph_add_source_component(
		    graph, bt_plugin_borrow_source_component_class_by_name_const(ctf, "fs"),
		    "files", parameters, BT_LOGGING_LEVEL_NONE, &files) ||
	    bt_graph_add_filter_component(
		    graph, bt_plugin_borrow_filter_component_class_by_name_const(utils, "muxer"),
		    "muxer", NULL, BT_LOGGING_LEVEL_NONE, &muxer) ||
	    bt_graph_add_simple_sink_component(graph, "sink", NULL, consume, NULL, session, &sink))
		return false;
	for (uint64_t i = 0; i < bt_component_source_get_output_port_count(files); i++)
		if (bt_graph_connect_ports(
			    graph, bt_component_source_borrow_output_port_by_index_const(files, i),
			    bt_component_filter_borrow_input_port_by_index_const(muxer, i), NULL))
			return false;
	return !bt_graph_connect_ports(
		       graph, bt_component_filter_borrow_output_port_by_index_const(muxer, 0),
		       bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL) &&
	       !bt_graph_run(graph);
}

/* The wheel and the tarball bring their own. NULL if there is none. */
static const bt_plugin *find_plugin(const char *name)
{
	g_autofree char *file = g_strdup_printf("libexec/babeltrace-plugin-%s.so", name);
	g_autofree char *bundled = installed_path(file);
	const bt_plugin *plugin = NULL;
	const bt_plugin_set *set;

	if (!bundled || !g_file_test(bundled, G_FILE_TEST_EXISTS)) {
		bt_plugin_find(name, BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin);
	} else if (!bt_plugin_find_all_from_file(bundled, BT_TRUE, &set)) {
		plugin = bt_plugin_set_borrow_plugin_by_index_const(set, 0);
		bt_plugin_get_ref(plugin);
		bt_plugin_set_put_ref(set);
	}
	return plugin;
}

/* Returns why the trace could not be read to its end, or NULL. */
static char *decode(struct session *session, const GPtrArray *folders, uint64_t mip)
{
	const bt_plugin *ctf = NULL, *utils = NULL;
	bt_graph *graph = bt_graph_create(mip);
	bt_value *parameters = bt_value_map_create(), *inputs;
	const bt_error *error;
	char *why = NULL;

	bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs);
	for (unsigned i = 0; i < folders->len; i++)
		bt_value_array_append_string_element(inputs, folders->pdata[i]);
	if (!(ctf = find_plugin("ctf")) || !(utils = find_plugin("utils")))
		why = g_strdup("its plugins are not installed");
	else if (!run_graph(session, graph, ctf, utils, parameters))
		why = g_strdup("it gives no reason");
	if ((error = bt_current_thread_take_error())) {
		if (why && bt_error_get_cause_count(error)) {
			g_free(why);
			why = g_strdup(bt_error_cause_get_message(
				bt_error_borrow_cause_by_index(error, 0)));
		}
		bt_error_release(error);
	}
	bt_value_put_ref(parameters);
	bt_graph_put_ref(graph);
	bt_plugin_put_ref(ctf);
	bt_plugin_put_ref(utils);
	return why;
}

bool lttng_open(GPtrArray *sources, const struct lttng_trace *trace, struct error *error)
{
	g_autoptr(GHashTable) mappings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) spools = g_ptr_array_new();
	g_autoptr(GArray) losses = g_array_new(FALSE, FALSE, sizeof(struct cudalat_loss));
	struct session session = {
		trace->folders->pdata[0], mappings, processes, spools, losses, .error = error
	};
	uint64_t mip = trace->is_ctf_2 ? CTF_2_MIP : 0;
	g_autofree char *why = NULL;

	if (mip > bt_get_maximal_mip_version())
		return fail(
			error,
			"%s: reading CTF 2 needs libbabeltrace2 2.1, and this cudalat runs on "
			"%u.%u; read it with a cudalat built on Debian 13 or another system that "
			"has 2.1, or record with `lttng create --trace-format=ctf-1.8`",
			session.path, bt_version_get_major(), bt_version_get_minor());
	bt_logging_set_global_level(BT_LOGGING_LEVEL_NONE);
	session.failed = !salvage_begin(&session.salvage, trace->folders, error);
	if (!session.failed)
		why = decode(&session, session.salvage.folders, mip);
	salvage_end(&session.salvage);
	if (!spools->len && !session.failed && why)
		return fail(error,
			    "%s: cut off or damaged (run `lttng stop` first); babeltrace2 says: %s",
			    session.path, why);
	if (!spools->len && !session.failed && session.salvage.damage.bytes)
		return fail(error, "%s: %s, and no event is left", session.path,
			    session.salvage.damage.reason);
	report_damage_before(&session, INT64_MAX);
	if (why)
		add_damage(&session, 0, why);
	for (unsigned i = 0; i < spools->len; i++) {
		struct spool *spool = spools->pdata[i];

		if (!spool->ended || why || session.damage_reported)
			pass_on_losses(&session, spool);
		g_ptr_array_add(sources, spool);
		session.failed = session.failed || !spool_finish(spool, session.enabled, error);
	}
	return !session.failed;
}
