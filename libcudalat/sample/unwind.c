#include "unwind.h"

#include <string.h>

#include "base/loader.h"
#include "cfi.h"
#include "evidence/peek.h"
#include "object.h"

#define KEPT_RULES 2048
/* A walk goes on past the frames that are kept, to see whether it reaches the root. */
#define MAX_STEPS 512
#define SEARCH_BYTES (16U << 10)
#define MAX_CANDIDATES 24
#define PROLOGUE_BYTES 96
/* Above them, aarch64 may sign a return address. */
#define ADDRESS_BITS ((1ULL << 48) - 1)

/* `at.pc` is a return address, or one past the start of an instruction that was interrupted. */
struct walk {
	struct registers at;
	const struct stack_copy *copy;
	struct frame_rule rule;
	int steps;
	struct native_stack stack;
};

enum outcome {
	STEPPED,
	AT_ROOT,
	NEEDS_FP,
	LOST,
};

static bool rule_at(const struct object *object, uintptr_t address, struct frame_rule *rule)
{
	static struct kept_rule {
		uintptr_t address;
		uint32_t serial;
		struct frame_rule rule;
	} rules[KEPT_RULES];
	struct kept_rule *kept = &rules[(address ^ address >> 11) % KEPT_RULES];

	if (kept->address == address && kept->serial == object->serial)
		*rule = kept->rule;
	else if (cfi_find_rule(object->frame_index, address, rule))
		*kept = (struct kept_rule){ address, object->serial, *rule };
	else
		return false;
	return true;
}

static uintptr_t stack_word(const struct walk *walk, uintptr_t address)
{
	const struct stack_copy *copy = walk->copy;
	uintptr_t word = 0;

	if (!copy)
		return peek_word(address);
	if (address - copy->start < copy->bytes / sizeof(word) * sizeof(word) && address % 8 == 0)
		memcpy(&word, copy->data + (address - copy->start), sizeof(word));
	return word;
}

/* 0 if it is not known. */
static uintptr_t address_of(struct location location, const struct registers *at, uintptr_t cfa)
{
	uintptr_t base = location.base == BASE_CFA  ? cfa
			 : location.base == BASE_SP ? at->sp
			 : location.base == BASE_FP ? at->fp
						    : 0;

	return base ? base + location.offset : 0;
}

static void keep_frame(struct walk *walk, const struct object *object)
{
	struct native_stack *stack = &walk->stack;
	uintptr_t pc = walk->at.pc;

	if (loader_is_ours((void *)pc))
		return;
	if (stack->depth == NATIVE_DEPTH)
		stack->flags |= CUDALAT_SAMPLE_CUT;
	else if (object && object->module)
		stack->addresses[stack->depth++] =
			(uintptr_t)object->module << MODULE_SHIFT | (pc - object->bias);
	else
		stack->addresses[stack->depth++] = pc;
}

/* Keeps the frame that the walk has reached, and finds its rule. */
static bool enter_frame(struct walk *walk)
{
	const struct object *object = object_at(walk->at.pc - 1);

	/* Past the first, an address in no object may well be garbage. */
	if (object || !walk->steps)
		keep_frame(walk, object);
	return object && ++walk->steps < MAX_STEPS && rule_at(object, walk->at.pc - 1, &walk->rule);
}

static enum outcome leave_frame(struct walk *walk)
{
	const struct frame_rule *rule = &walk->rule;
	struct registers at = walk->at, caller = { .fp = at.fp, .pc = at.link };
	uintptr_t cfa = address_of(rule->cfa, &at, 0);

	if (rule->return_address.base == BASE_NONE)
		return AT_ROOT;
	if (rule->cfa.base == BASE_FP && !at.fp)
		return NEEDS_FP;
	caller.sp = cfa = rule->cfa_is_stored ? stack_word(walk, cfa) : cfa;
	if (rule->return_address.base != BASE_SAME)
		caller.pc = stack_word(walk, address_of(rule->return_address, &at, cfa));
	if (rule->fp.base != BASE_SAME)
		caller.fp = stack_word(walk, address_of(rule->fp, &at, cfa));
	/* A signal's handler may run on a stack of its own. */
	if (!caller.pc || (!rule->is_signal_frame && cfa < at.sp))
		return LOST;
	caller.pc = (caller.pc & ADDRESS_BITS) + rule->is_signal_frame;
	walk->at = caller;
	return enter_frame(walk) ? STEPPED : LOST;
}

static enum outcome walk_on(struct walk *walk)
{
	enum outcome outcome;

	while ((outcome = leave_frame(walk)) == STEPPED)
		;
	return outcome;
}

/* What the instruction before a return address calls. */
enum callee {
	NO_CALL,
	CALLS_ANOTHER, /* which may have ended with a jump to the function */
	CALLS_ANY,
	CALLS_FUNCTION,
};

#ifdef __x86_64__
/* A jump through a pointer, perhaps after endbr64 and with the prefix bnd. */
static bool is_stub(uintptr_t address)
{
	uint8_t code[7];

	return peek(code, address, sizeof(code)) && memmem(code, sizeof(code), "\xff\x25", 2);
}

static enum callee callee_before(uintptr_t address, uintptr_t function)
{
	uint8_t code[7];
	int32_t distance;

	if (!peek(code, address - sizeof(code), sizeof(code)))
		return NO_CALL;
	memcpy(&distance, code + 3, sizeof(distance));
	if (code[2] == 0xe8 && address + distance == function)
		return CALLS_FUNCTION;
	if (code[2] == 0xe8 && object_at(address + distance))
		return is_stub(address + distance) ? CALLS_ANY : CALLS_ANOTHER;
	for (size_t i = 0; i + 1 < sizeof(code); i++)
		if (code[i] == 0xff && (code[i + 1] & 0x38) == 0x10)
			return CALLS_ANY;
	return NO_CALL;
}

/* What the function's first `sub $N, %rsp` reserves, or 0. */
static uintptr_t reserved_bytes(uintptr_t function, uintptr_t pc)
{
	uint8_t code[PROLOGUE_BYTES + 7];
	uint32_t bytes;

	if (!peek(code, function, sizeof(code)))
		return 0;
	for (const uint8_t *at = code; at < code + PROLOGUE_BYTES && function + (at - code) < pc;
	     at++) {
		if (!memcmp(at, "\x48\x83\xec", 3))
			return at[3];
		if (!memcmp(at, "\x48\x83\xc4\x80", 4)) /* add $-128 is shorter than sub $128 */
			return 128;
		if (!memcmp(at, "\x48\x81\xec", 3))
			return memcpy(&bytes, at + 3, sizeof(bytes)), bytes;
	}
	return 0;
}
#else
/* BL or BLR. */
static enum callee callee_before(uintptr_t address, uintptr_t function)
{
	uint32_t code;

	if (!peek(&code, address - sizeof(code), sizeof(code)))
		return NO_CALL;
	if (code >> 26 == 0x25 && address - sizeof(code) + ((int32_t)(code << 6) >> 4) == function)
		return CALLS_FUNCTION;
	return code >> 26 == 0x25 || (code & 0xfffffc1f) == 0xd63f0000 ? CALLS_ANY : NO_CALL;
}

/* The frame record is at the bottom of the frame. */
static uintptr_t reserved_bytes(uintptr_t function, uintptr_t pc)
{
	(void)function;
	(void)pc;
	return 0;
}
#endif

/* A frame pointer points at the caller's, which is followed by the return address. */
static enum callee callee_for(const struct walk *walk, uintptr_t fp)
{
	uintptr_t pc = stack_word(walk, fp + sizeof(fp)) & ADDRESS_BITS;
	const struct object *object = object_at(pc - 1);
	struct frame_rule rule;

	/* Only code is read: other words may point into a device's memory. */
	if (!object)
		return NO_CALL;
	if (rule_at(object, pc - 1, &rule) && rule.is_signal_frame)
		return CALLS_ANY;
	return callee_before(pc, walk->rule.function);
}

static bool reaches_root(const struct walk *walk, uintptr_t fp, struct walk *trial)
{
	*trial = *walk;
	trial->at.fp = fp;
	return walk_on(trial) == AT_ROOT;
}

/*
 * The kernel does not give a sleeping thread's frame pointer. It usually lies where the function's
 * prologue says. After an alloca it lies higher, among what earlier calls have left there.
 */
static enum outcome search_fp(struct walk *walk)
{
	int32_t pushed = walk->rule.saved_bytes - walk->rule.cfa.offset;
	uintptr_t usual = walk->at.sp + (pushed > 0 ? pushed : 0) +
			  reserved_bytes(walk->rule.function, walk->at.pc);
	enum callee usual_callee = callee_for(walk, usual), wanted;
	struct walk best, trial;
	bool is_whole;

	walk->stack.flags |= CUDALAT_SAMPLE_SEARCHED;
	is_whole = usual_callee != NO_CALL && reaches_root(walk, usual, &best);
	if (!is_whole && usual_callee < CALLS_ANY)
		best = *walk;
	wanted = is_whole ? CALLS_FUNCTION : CALLS_ANY;
	for (uintptr_t fp = usual + sizeof(fp), tried = 0;
	     usual_callee < (is_whole ? CALLS_ANY : CALLS_FUNCTION) && fp < usual + SEARCH_BYTES &&
	     tried < MAX_CANDIDATES;
	     fp += sizeof(fp)) {
		if (callee_for(walk, fp) < wanted)
			continue;
		tried++;
		if (reaches_root(walk, fp, &trial)) {
			*walk = trial;
			return AT_ROOT;
		}
	}
	*walk = best;
	return is_whole ? AT_ROOT : LOST;
}

void unwind(struct registers registers, const struct stack_copy *copy, struct native_stack *stack)
{
	struct walk walk = { .at = registers, .copy = copy };
	enum outcome outcome;

	walk.at.pc++;
	outcome = enter_frame(&walk) ? walk_on(&walk) : LOST;
	if (outcome == NEEDS_FP)
		outcome = search_fp(&walk);
	if (outcome != AT_ROOT)
		walk.stack.flags |= CUDALAT_SAMPLE_CUT;
	*stack = walk.stack;
}
