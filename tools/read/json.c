#include "json.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include <zlib.h>

#define BLOCK_BYTES (128u << 10)

struct input {
	gzFile file;
	uint64_t unpacked, stalled;
	/* For files with the byte-order mark of UTF-16, as Windows saves them. */
	GIConv converter;
	size_t carried; /* a character's bytes that the last block cut off */
	char block[BLOCK_BYTES], converted[2 * BLOCK_BYTES];
};

/* The next stretch as UTF-8; NULL at the end. */
static const char *read_text(struct input *input, size_t *length)
{
	int count =
		gzread(input->file, input->block + input->carried, BLOCK_BYTES - input->carried);
	char *from = input->block, *to = input->converted;
	size_t room = sizeof(input->converted);
	bool first = !input->unpacked;

	if (count <= 0)
		return NULL;
	input->unpacked += count;
	*length = input->carried + count;
	if (first && count >= 3 && !memcmp(from, "\xef\xbb\xbf", 3)) {
		*length -= 3;
		return from + 3;
	}
	if (first && count >= 2 && (!memcmp(from, "\xff\xfe", 2) || !memcmp(from, "\xfe\xff", 2))) {
		input->converter = g_iconv_open("UTF-8", "UTF-16");
		if (input->converter == (GIConv)-1)
			input->converter = NULL;
	}
	if (!input->converter)
		return from;
	g_iconv(input->converter, &from, length, &to, &room);
	if (*length > 3)
		return NULL;
	input->carried = *length;
	memmove(input->block, from, input->carried);
	*length = to - input->converted;
	return input->converted;
}

static bool within_limits(struct input *input, struct error *why)
{
	if (input->unpacked > (uint64_t)JSON_MAX_UNPACKED_GIB << 30)
		return fail(why, "holds more than the limit of %d GiB of JSON",
			    JSON_MAX_UNPACKED_GIB);
	if (input->unpacked > JSON_FREE_MIB << 20 &&
	    input->unpacked / JSON_MAX_RATIO > (uint64_t)gzoffset(input->file))
		return fail(why, "unpacks to more than the limit of %d times its size",
			    JSON_MAX_RATIO);
	if (input->stalled > JSON_MAX_VALUE_MIB << 20)
		return fail(why, "holds a value longer than the limit of %d MiB",
			    JSON_MAX_VALUE_MIB);
	return true;
}

static enum json_outcome parse(struct input *input, yajl_handle parser, struct json_state *state,
			       struct error *why)
{
	const char *text;
	uint64_t before = 0;
	size_t length;
	int code;

	for (; (text = read_text(input, &length)); before += length) {
		yajl_status status;

		state->advanced = false;
		status = yajl_parse(parser, (const unsigned char *)text, length);
		if (status == yajl_status_client_canceled) {
			fail(why, "nests deeper than the limit of %d levels", JSON_MAX_DEPTH);
			return JSON_REFUSED;
		}
		if (status != yajl_status_ok) {
			fail(why, "is not valid JSON from byte %" PRIu64 " on",
			     before + yajl_get_bytes_consumed(parser));
			return JSON_BROKEN;
		}
		input->stalled = state->advanced ? 0 : input->stalled + length;
		if (!within_limits(input, why))
			return JSON_REFUSED;
	}
	gzerror(input->file, &code);
	if (code != Z_OK && code != Z_BUF_ERROR) {
		fail(why, "%s",
		     code == Z_ERRNO ? "cannot be read to its end" : "holds damaged gzip data");
		return JSON_CORRUPT;
	}
	if (code == Z_BUF_ERROR || yajl_complete_parse(parser) != yajl_status_ok) {
		fail(why, "is cut off after %" PRIu64 " bytes of JSON", before);
		return JSON_BROKEN;
	}
	return JSON_WHOLE;
}

enum json_outcome json_read(const char *path, const yajl_callbacks *callbacks,
			    struct json_state *state, struct error *why)
{
	g_autofree struct input *input = g_new0(struct input, 1);
	enum json_outcome outcome;
	yajl_handle parser;

	input->file = gzopen(path, "rbe");
	if (!input->file) {
		fail(why, "cannot be opened: %s", g_strerror(errno));
		return JSON_REFUSED;
	}
	gzbuffer(input->file, BLOCK_BYTES / 2);
	parser = yajl_alloc(callbacks, NULL, state);
	/* Names are bytes to us, and whoever prints them makes them safe. */
	yajl_config(parser, yajl_dont_validate_strings, 1);
	outcome = parse(input, parser, state, why);
	yajl_free(parser);
	gzclose(input->file);
	if (input->converter)
		g_iconv_close(input->converter);
	return outcome;
}

static int read_exponent(const char *at, const char *end)
{
	int sign = at < end && *at == '-' ? -1 : 1, exponent = 0;

	for (; at < end; at++)
		if (g_ascii_isdigit(*at))
			exponent = MIN(exponent * 10 + (*at - '0'), 9999);
	return sign * exponent;
}

bool json_scaled(const char *text, size_t length, int shift, int64_t *value)
{
	const char *end = text + length, *at = text + (length && *text == '-'), *digits = at;
	int64_t places = shift, sum = 0;

	for (; at < end && g_ascii_isdigit(*at); at++)
		places++;
	if (at == digits)
		return false;
	if (at < end && *at == '.')
		for (at++; at < end && g_ascii_isdigit(*at);)
			at++;
	if (at < end && *at != 'e' && *at != 'E')
		return false;
	if (at < end)
		places += read_exponent(at + 1, end);
	/* The result is the first `places` digits, and the next one rounds it. */
	for (; places >= 0; places--) {
		int digit;

		digits += digits < at && *digits == '.';
		digit = digits < at ? *digits++ - '0' : 0;
		if (places && __builtin_mul_overflow(sum, 10, &sum))
			return false;
		if (__builtin_add_overflow(sum, places ? digit : digit >= 5, &sum))
			return false;
	}
	*value = *text == '-' ? -sum : sum;
	return true;
}
