#include "excerpts.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "../clock.h"
#include "../encode.h"
#include "../status.h"
#include "selection.h"

#define PACKET_BYTES (256U << 10)
/* An operation's compact form reaches two seconds from the timestamp before it. */
#define STAMP_NS 1000000000
#define MAX_USAGES 256
#define EVENTS_PER_PROGRESS 64
#define MAX_STEP_NAME_BYTES 128
/* For a first guess at how many fit. */
#define USUAL_EXCERPT_BYTES 1024
/* A stall's own event, and its share of holes, watermarks, steps and packets. */
#define STALL_OVERHEAD_BYTES 192
/* One excerpt may take this share of the file, and the end of the chunks twice as much. */
#define LARGEST_EXCERPT_SHARE 3
#define MAX_ATTEMPTS 12
#define SHORT_LIFE_NS 1000000000

#define ALL_EVENTS (~(cudalat_event_set)0)

struct thinning {
	struct scan scan;
	struct reservoir sample;
	struct selection selection;

	unsigned usage_count;
	struct cudalat_usage usages[MAX_USAGES];
	/* The sums reach from `start_ns` to before `end_ns`, and the last needs all from
	 * `since_ns`. */
	int64_t start_ns, end_ns, since_ns;
	int64_t first_clock_ns, last_clock_ns;

	/* The file. */
	int file;
	bool has_begun, has_failed;
	uint64_t bytes_left;
	unsigned since_progress;
	struct cudalat_mark step; /* the last that was left out, if it has a text */
	char step_name[MAX_STEP_NAME_BYTES];
	uint32_t index, packet_bytes;
	int64_t stamp_ns, clock_ns;
	union {
		struct cudalat_packet_header header;
		char data[PACKET_BYTES];
	} packet;
};

/* Joins the two neighbours on one GPU that are shortest together. */
static void join_usages(struct thinning *self)
{
	struct cudalat_usage *all = self->usages, *before[CUDALAT_NO_DEVICE + 1] = { 0 };
	struct cudalat_usage *first = all, *second = all + 1;
	int64_t least_ns = INT64_MAX;

	for (struct cudalat_usage *usage = all; usage < all + self->usage_count; usage++) {
		if (before[usage->device] &&
		    usage->end_ns - before[usage->device]->start_ns < least_ns) {
			first = before[usage->device];
			second = usage;
			least_ns = second->end_ns - first->start_ns;
		}
		before[usage->device] = usage;
	}
	first->end_ns = second->end_ns;
	first->since_ns = second->since_ns;
	first->busy_ns = (int64_t)((uint64_t)first->busy_ns + second->busy_ns);
	first->short_gaps_ns = (int64_t)((uint64_t)first->short_gaps_ns + second->short_gaps_ns);
	first->short_gaps += second->short_gaps;
	first->launches += second->launches;
	memmove(second, second + 1, (all + --self->usage_count - second) * sizeof(*second));
}

static void add_usage(struct thinning *self, const struct cudalat_usage *usage)
{
	if (usage->start_ns <= 0 || usage->end_ns < usage->start_ns || usage->since_ns < 0)
		return;
	if (self->usage_count == MAX_USAGES)
		join_usages(self);
	if (!self->usage_count)
		self->start_ns = usage->start_ns;
	self->usages[self->usage_count] = *usage;
	self->usages[self->usage_count++].stands_in = true;
	self->end_ns = usage->end_ns;
	self->since_ns = usage->since_ns;
}

static void collect_sums(void *context)
{
	struct thinning *self = context;

	self->last_clock_ns = MAX(self->scan.clock_ns, 0);
	self->first_clock_ns = self->first_clock_ns ?: self->last_clock_ns;
	if (self->scan.event.type == CUDALAT_EVENT_USAGE)
		add_usage(self, &self->scan.event.usage);
}

/* As with the sums, it is the start of the launch's work that counts. */
static int64_t time_of(const struct cudalat_stall *stall)
{
	return stall->kind == CUDALAT_STALL_RUN ? stall->start_ns : stall->end_ns;
}

static void collect_stall(void *context)
{
	struct thinning *self = context;
	const struct cudalat_stall *stall = &self->scan.event.stall;

	if (time_of(stall) >= self->start_ns && time_of(stall) < self->end_ns)
		reservoir_add(&self->sample, stall);
}

static void measure(void *context)
{
	struct thinning *self = context;

	selection_measure(&self->selection, &self->scan);
}

static void flush(struct thinning *self)
{
	struct cudalat_packet_header *header = &self->packet.header;
	uint32_t bytes = self->packet_bytes;

	if (!bytes)
		return;
	*header = (struct cudalat_packet_header){ .magic = CUDALAT_PACKET_MAGIC,
						  .format = CUDALAT_FORMAT_VERSION,
						  .chunk = self->scan.range.first,
						  .index = self->index++,
						  .content_bits = bytes * 8,
						  .packet_bits = bytes * 8,
						  .begin_ns = header->begin_ns,
						  .end_ns = self->stamp_ns };
	header->checksum = cudalat_packet_checksum(header, bytes);
	self->has_failed = self->has_failed || bytes > self->bytes_left ||
			   write(self->file, header, bytes) != (ssize_t)bytes;
	self->bytes_left -= MIN(bytes, self->bytes_left);
	self->packet_bytes = 0;
}

static void put(struct thinning *self, enum cudalat_event_type type, const void *fields)
{
	size_t bound = encode_bound(type, fields);
	int64_t stamp_ns = MAX(self->scan.clock_ns, self->stamp_ns);

	if (self->packet_bytes + bound > PACKET_BYTES || stamp_ns - self->clock_ns > STAMP_NS)
		flush(self);
	self->stamp_ns = stamp_ns;
	if (!self->packet_bytes) {
		self->packet_bytes = sizeof(self->packet.header);
		self->packet.header.begin_ns = self->clock_ns = stamp_ns;
	}
	self->packet_bytes += encode_event(self->packet.data + self->packet_bytes, bound,
					   &self->clock_ns, stamp_ns, type, fields);
}

/* The first counts the chunks, which tells a reader where to go on. It may be empty. */
static void put_holes(struct thinning *self)
{
	const struct selection *selection = &self->selection;
	struct cudalat_loss hole = { self->start_ns, .kind = CUDALAT_LOSS_OVERWRITTEN,
				     .count = self->scan.range.after - self->scan.range.first,
				     .reason = CUDALAT_OVERWRITTEN_REASON };

	for (unsigned i = 0; i <= selection->count; i++) {
		hole.end_ns = i < selection->count ? selection->excerpts[i].since_ns
						   : self->last_clock_ns;
		if (hole.count || hole.end_ns > hole.start_ns) {
			hole.end_ns = MAX(hole.end_ns, hole.start_ns);
			put(self, CUDALAT_EVENT_LOSS, &hole);
			hole.count = 0;
			hole.reason = "";
		}
		if (i < selection->count)
			hole.start_ns = MAX(hole.start_ns, selection->excerpts[i].until_ns);
	}
}

/* These come right after the process, so that a reader has them before the calls. */
static void put_summary(struct thinning *self)
{
	put_holes(self);
	for (unsigned i = 0; i < self->usage_count; i++)
		put(self, CUDALAT_EVENT_USAGE, &self->usages[i]);
	for (unsigned i = 0; i < self->sample.count; i++)
		put(self, CUDALAT_EVENT_STALL, &self->sample.items[i].stall);
}

/* An excerpt is led by the mark of the step that it lies in. */
static void follow_steps(struct thinning *self, const struct cudalat_event *event, bool is_kept)
{
	if (event->type == CUDALAT_EVENT_MARK && event->mark.kind == CUDALAT_MARK_STEP) {
		self->step = event->mark;
		self->step.text = is_kept ? NULL : self->step_name;
		*(char *)mempcpy(self->step_name, event->mark.text,
				 strnlen(event->mark.text, MAX_STEP_NAME_BYTES - 1)) = '\0';
	} else if (is_kept && event->type == CUDALAT_EVENT_CALL && self->step.text) {
		put(self, CUDALAT_EVENT_MARK, &self->step);
		self->step.text = NULL;
	}
}

static bool is_kept(struct thinning *self, const struct cudalat_event *event)
{
	switch (event->type) {
	case CUDALAT_EVENT_PROGRESS:
		return self->since_progress >= EVENTS_PER_PROGRESS;
	case CUDALAT_EVENT_STALL:
		/* No sums cover it yet, so it is sampled with the next chunk. */
		return time_of(&event->stall) >= self->end_ns;
	default:
		return selection_has(&self->selection, &self->scan);
	}
}

static void copy(void *context)
{
	struct thinning *self = context;
	struct cudalat_event *event = &self->scan.event;
	bool keeps = is_kept(self, event);

	follow_steps(self, event, keeps);
	if (!keeps)
		return;
	if (event->type == CUDALAT_EVENT_LOSS && event->loss.kind == CUDALAT_LOSS_OVERWRITTEN)
		event->loss.count = 0;
	self->since_progress = event->type == CUDALAT_EVENT_PROGRESS ? 0 : self->since_progress + 1;
	put(self, event->type, &event->process);
	if (!self->has_begun)
		put_summary(self);
	self->has_begun = true;
}

static bool is_short_lived(int folder, const char *name)
{
	struct stat status;

	return find_status(folder, name, &status, AT_SYMLINK_NOFOLLOW) &&
	       modified_ns(&status) > clock_read_ns(CLOCK_REALTIME) - SHORT_LIFE_NS;
}

/*
 * A rename over a file sends the new one to the disk, so that it outlasts a loss of power. Many
 * times a second, that is more than a busy disk can do before the job's records are dropped.
 */
static bool put_in_place(int folder, const char *name)
{
	if (!is_short_lived(folder, name) ||
	    renameat2(folder, EXCERPTS_DRAFT_NAME, folder, name, RENAME_EXCHANGE))
		return !renameat(folder, EXCERPTS_DRAFT_NAME, folder, name);
	unlinkat(folder, EXCERPTS_DRAFT_NAME, 0);
	return true;
}

static bool write_file(struct thinning *self, uint64_t max_bytes)
{
	int folder = self->scan.folder;

	self->file = openat(folder, EXCERPTS_DRAFT_NAME,
			    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (self->file < 0)
		return false;
	self->bytes_left = max_bytes;
	self->has_begun = self->has_failed = false;
	self->index = 0;
	self->step.text = NULL;
	self->stamp_ns = self->clock_ns = 0;
	scan_events(&self->scan, ALL_EVENTS, copy, self);
	flush(self);
	if (!close(self->file) && self->has_begun && !self->has_failed &&
	    put_in_place(folder, excerpts_name(self->scan.range.first).text))
		return true;
	unlinkat(folder, EXCERPTS_DRAFT_NAME, 0);
	return false;
}

/* Gives up the stalls that would crowd out all others. Their time becomes unknown. */
static bool drop_oversized(struct thinning *self, uint64_t most_bytes)
{
	struct reservoir *sample = &self->sample;
	unsigned before = sample->count;

	sample->count = 0;
	for (unsigned i = 0; i < before; i++)
		if (self->selection.stall_bytes[i] <= most_bytes)
			sample->items[sample->count++] = sample->items[i];
	return sample->count < before;
}

static bool thin(struct thinning *self, uint64_t max_bytes, unsigned *stalls)
{
	const uint64_t largest = max_bytes / LARGEST_EXCERPT_SHARE;
	struct reservoir *sample = &self->sample;
	struct selection *selection = &self->selection;
	struct excerpt end = { .since_ns = self->since_ns, .until_ns = INT64_MAX };

	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		uint64_t bytes, end_bytes;

		reservoir_shrink(sample, *stalls);
		selection_begin(selection, sample, end);
		scan_events(&self->scan, ALL_EVENTS, measure, self);
		end_bytes = selection->stall_bytes[sample->count];
		bytes = selection->bytes + sample->count * (uint64_t)STALL_OVERHEAD_BYTES +
			self->usage_count *
				(sizeof(*self->usages) + sizeof(struct cudalat_event_header));
		if (bytes <= max_bytes && write_file(self, max_bytes)) {
			/* There is room for more next time. */
			if (bytes < max_bytes / 8 * 7)
				*stalls = MIN(*stalls + *stalls / 16 + 1, MAX_SAMPLED);
			return true;
		}
		/* It was the disk, not the bound. */
		if (bytes <= max_bytes && self->bytes_left)
			return false;
		/* Device records have been held back, or nothing was launched for a long time. */
		if (end_bytes > 2 * largest)
			end.until_ns = end.until_ns == INT64_MAX ? self->end_ns : end.since_ns;
		else if (!drop_oversized(self, largest))
			*stalls = (unsigned)(sample->count *
					     MIN((double)(max_bytes - end_bytes) /
							 (double)(bytes - end_bytes),
						 1) *
					     (1 - (attempt + 1.0) / MAX_ATTEMPTS / 2));
	}
	return false;
}

bool excerpts_write(int folder, struct chunk_range range, uint64_t max_bytes, unsigned *stalls)
{
	/* Only the pages that are used take memory, and only until this returns. */
	struct thinning *self = mmap(NULL, sizeof(*self), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool is_written;

	if (self == MAP_FAILED)
		return false;
	madvise(self, sizeof(*self), MADV_DONTFORK);
	self->scan.folder = folder;
	self->scan.range = range;
	scan_events(&self->scan,
		    CUDALAT_EVENT_BIT(CUDALAT_EVENT_USAGE) |
			    CUDALAT_EVENT_BIT(CUDALAT_EVENT_PROCESS) |
			    CUDALAT_EVENT_BIT(CUDALAT_EVENT_PROGRESS),
		    collect_sums, self);
	if (!self->usage_count)
		self->start_ns = self->end_ns = self->since_ns = self->first_clock_ns;
	scan_events(&self->scan, CUDALAT_EVENT_BIT(CUDALAT_EVENT_STALL), collect_stall, self);
	*stalls = *stalls ?: MIN(max_bytes / USUAL_EXCERPT_BYTES, MAX_SAMPLED);
	is_written = thin(self, max_bytes, stalls);
	munmap(self, sizeof(*self));
	return is_written;
}
