/* Following traces that grow. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cudalat/packet.h>

#include "trace_files.h"
#include "trace_writer.h"

/* After error.h, whose fail() it would otherwise rename. */
#include <cmocka.h>

#define CHUNKS 5

/* Returns its chunks' bytes, and leaves them on disk. */
static GPtrArray *write_trace(const char *path, bool ends)
{
	struct trace_writer *writer = trace_writer_new(path);
	GPtrArray *chunks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	int64_t at = 0;

	for (int chunk = 0; chunk < CHUNKS; chunk++) {
		trace_writer_start_chunk(writer, chunk);
		TRACE_WRITE(writer, PROCESS, process, .process_id = 42, .began_ns = 1,
			    .mode = "full");
		if (chunk)
			TRACE_WRITE(writer, TALLY, tally, .kind = CUDALAT_TALLY_BEGIN);
		for (int packet = 0; packet < 4; packet++) {
			at += 1000;
			TRACE_WRITE(writer, KERNEL, kernel, 1, .name = "tick");
			TRACE_WRITE(writer, CALL, call, at, at + 7, at, .kernel = 1);
			TRACE_WRITE(writer, OPERATION, operation, at + 9, at + 20, 2, at,
				    .kernel = 1);
			TRACE_WRITE(writer, PROGRESS, progress, at + 7, at, 0,
				    ends && chunk == CHUNKS - 1 && packet == 3);
			trace_writer_end_packet(writer);
		}
	}
	trace_writer_close(writer);
	for (int chunk = 0; path == folder && chunk < CHUNKS; chunk++)
		g_ptr_array_add(chunks, g_string_free_to_bytes(load(chunk)));
	return chunks;
}

static void remove_chunks(void)
{
	for (int chunk = 0; chunk < CHUNKS; chunk++)
		unlink(chunk_path(chunk));
}

static void append(unsigned number, const char *bytes, size_t size)
{
	FILE *file = fopen(chunk_path(number), "a");

	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_false(fclose(file));
}

static void append_whole(const GPtrArray *chunks, unsigned number)
{
	append(number, g_bytes_get_data(chunks->pdata[number], NULL),
	       g_bytes_get_size(chunks->pdata[number]));
}

static struct sources follow_root(void)
{
	struct sources sources;
	struct error error;

	assert_true(sources_follow(&sources, &root, 1, &error));
	return sources;
}

/* Writes the chunks anew, at most `most` bytes at a time, and reads after most of the pieces. */
static void assert_pieces_read_as_the_whole(const GPtrArray *chunks, int most, GRand *random)
{
	g_autofree char *whole = print_trace();
	g_autoptr(GString) text = g_string_new("");
	struct sources sources = (remove_chunks(), follow_root());
	struct source *source = sources.items[0];

	for (unsigned chunk = 0; chunk < CHUNKS; chunk++) {
		size_t size, piece;
		const char *bytes = g_bytes_get_data(chunks->pdata[chunk], &size);

		for (size_t at = 0; at < size; at += piece) {
			if (g_rand_int_range(random, 0, 8))
				print_source(text, source);
			assert_false(source->has_ended);
			piece = g_rand_int_range(random, 0, most + 1);
			piece = MIN(piece, size - at);
			append(chunk, bytes + at, piece);
		}
	}
	print_source(text, source);
	assert_true(source->has_ended);
	assert_string_equal(text->str, whole);
	sources_close(&sources);
}

static void pieces_of_any_size_read_as_the_whole(void **state)
{
	g_autoptr(GPtrArray) chunks = write_trace(folder, true);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void)state;
	for (int most = 1; most < 5000; most += 1 + most / 4)
		assert_pieces_read_as_the_whole(chunks, most, random);
}

static void damage_and_missing_chunks_read_as_in_the_whole(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	(void)state;
	for (int round = 0; round < 200; round++) {
		g_autoptr(GPtrArray) chunks = write_trace(folder, true);
		unsigned number = g_rand_int_range(random, 0, CHUNKS - 1);
		GString *bytes = load(number);
		g_autofree char *whole = NULL;
		int at = g_rand_int_range(random, 1, (int)bytes->len);

		if (round % 3 == 0)
			bytes->str[at] ^= 0x10;
		else
			g_string_truncate(bytes, round % 3 == 1 ? at : 0);
		save(number, bytes->str, bytes->len);
		if (!bytes->len)
			assert_false(unlink(chunk_path(number)));
		g_bytes_unref(chunks->pdata[number]);
		chunks->pdata[number] = g_string_free_to_bytes(bytes);
		whole = print_trace();
		assert_true(round % 3 == 1 || strstr(whole, "loss"));
		assert_pieces_read_as_the_whole(chunks, 1 + round, random);
	}
}

static void each_whole_packet_is_given_at_once(void **state)
{
	g_autofree char *whole = (g_ptr_array_unref(write_trace(folder, false)), print_trace());
	g_autoptr(GString) text = g_string_new("");
	struct sources sources = follow_root();

	(void)state;
	print_source(text, sources.items[0]);
	assert_string_equal(text->str, whole);
	assert_false(sources.items[0]->has_ended);
	sources_close(&sources);
}

static void retention_may_overtake_the_reader(void **state)
{
	g_autoptr(GPtrArray) chunks = write_trace(folder, true);
	g_autoptr(GString) text = g_string_new("");
	g_autofree char *whole = NULL;
	struct sources sources;

	(void)state;
	assert_false(unlink(chunk_path(1)) || unlink(chunk_path(2)));
	whole = print_trace();
	assert_non_null(strstr(whole, "gave way"));
	remove_chunks();
	append_whole(chunks, 0);
	sources = follow_root();
	print_event(text, sources.items[0]->next(sources.items[0]));
	remove_chunks();
	append_whole(chunks, 3);
	append_whole(chunks, 4);
	print_source(text, sources.items[0]);
	assert_string_equal(text->str, whole);
	sources_close(&sources);
}

static void chunk_may_be_made_anew_after_a_failed_write(void **state)
{
	g_autoptr(GPtrArray) chunks = write_trace(folder, true);
	g_autofree char *whole = print_trace();
	g_autoptr(GString) text = g_string_new("");
	struct sources sources = (remove_chunks(), follow_root());

	(void)state;
	for (int chunk = 0; chunk < CHUNKS; chunk++) {
		append(chunk, g_bytes_get_data(chunks->pdata[chunk], NULL), 100);
		print_source(text, sources.items[0]);
		assert_false(unlink(chunk_path(chunk)));
		append_whole(chunks, chunk);
	}
	print_source(text, sources.items[0]);
	assert_string_equal(text->str, whole);
	sources_close(&sources);
}

static void refresh_adds_each_new_process_once(void **state)
{
	g_autofree char *newer = g_build_filename(root, "a-newer", NULL);
	g_autofree char *metadata = g_build_filename(newer, "metadata", NULL);
	g_autofree char *second = g_build_filename(root, "job", "host-43-x", NULL);
	struct sources sources = follow_root();
	struct error error;

	(void)state;
	assert_int_equal(sources.count, 0);
	g_ptr_array_unref(write_trace(folder, true));
	assert_true(sources_refresh(&sources, &error) && sources_refresh(&sources, &error));
	assert_int_equal(sources.count, 1);

	/* A trace that is refused is named once, and hides no other. */
	assert_false(mkdir(newer, 0700));
	assert_true(g_file_set_contents(metadata, "cudalat_format = 99;", -1, NULL));
	g_ptr_array_unref(write_trace(second, true));
	assert_false(sources_refresh(&sources, &error));
	assert_non_null(strstr(error.text, "a-newer: trace format 99 is newer"));
	assert_int_equal(sources.count, 2);
	assert_true(sources_refresh(&sources, &error));
	assert_int_equal(sources.count, 2);
	assert_string_equal(sources.items[0]->path, folder);
	assert_string_equal(sources.items[1]->path, second);
	sources_close(&sources);
}

static void renamed_recording_is_not_read_again(void **state)
{
	g_autofree char *kept = g_build_filename(root, "kept", NULL);
	struct sources sources;
	struct error error;

	(void)state;
	g_ptr_array_unref(write_trace(folder, true));
	sources = follow_root();
	assert_false(rename(folder, kept));
	for (int i = 0; i < 3; i++)
		assert_true(sources_refresh(&sources, &error));
	assert_int_equal(sources.count, 1);

	g_ptr_array_unref(write_trace(folder, true));
	assert_true(sources_refresh(&sources, &error));
	assert_int_equal(sources.count, 2);
	sources_close(&sources);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TRACE_TEST(pieces_of_any_size_read_as_the_whole),
		TRACE_TEST(damage_and_missing_chunks_read_as_in_the_whole),
		TRACE_TEST(each_whole_packet_is_given_at_once),
		TRACE_TEST(retention_may_overtake_the_reader),
		TRACE_TEST(chunk_may_be_made_anew_after_a_failed_write),
		TRACE_TEST(refresh_adds_each_new_process_once),
		TRACE_TEST(renamed_recording_is_not_read_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
