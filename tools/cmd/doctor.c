/* cudalat doctor: examines this machine, or what tracing costs a job. */
#include <unistd.h>

#include "cmd.h"
#include "output.h"
#include "render/doctor.h"

#define MODES "full|light|calls|off"
#define USUAL_ROUNDS 5
#define USUAL_TIMEOUT_NS 60000000000LL
#define CLEAR_LINE "\r\033[K"

static char *rounds_text, *mode_text, *timeout_text;

static const GOptionEntry options[] = {
	VALUE_OPTION(
		"rounds", 0, &rounds_text, "N",
		"Runs of each kind, from 2 to 100; by default 5. More give narrower intervals"),
	VALUE_OPTION("mode", 0, &mode_text, MODES,
		     "How CMD is traced; by default as CUDALAT_MODE says, or else full"),
	VALUE_OPTION("timeout", 0, &timeout_text, "TIME",
		     "How long each test of the GPU may take; by default 60s"),
	G_OPTION_ENTRY_NULL,
};

static bool shows_progress(void)
{
	return isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static void show_progress(size_t round, enum tracing mode)
{
	if (shows_progress())
		fprintf(stderr, CLEAR_LINE "measuring: round %zu, %s", round + 1,
			tracing_names[mode]);
}

static int examine_machine(const struct lab *lab, size_t rounds)
{
	struct diagnosis diagnosis = diagnose(lab, rounds, show_progress);

	if (shows_progress())
		fputs(CLEAR_LINE, stderr);
	if (!lab_is_interrupted())
		print_diagnosis(stdout, &diagnosis);
	g_array_unref(diagnosis.checks);
	return finish_standard_output();
}

static int examine_job(const struct lab *lab, struct trial trial)
{
	struct error error;
	bool done = trial_run(&trial, lab, &error);

	if (done)
		print_trial(stdout, &trial);
	else if (*error.text)
		complain("%s", error.text);
	if (trial.analysis)
		analysis_free(trial.analysis);
	return done ? finish_standard_output() : STATUS_TROUBLE;
}

/* As for `run`, the option overrides the variable. */
static bool choose_mode(enum tracing *mode)
{
	const char *variable = g_getenv("CUDALAT_MODE");
	unsigned int index = 0;
	bool valid =
		mode_text ? option_choice("--mode", mode_text, MODES, &index)
			  : option_choice("CUDALAT_MODE", variable && *variable ? variable : NULL,
					  MODES, &index);

	*mode = TRACED_FULL - index;
	return valid;
}

static int run(char **command, size_t count)
{
	int64_t timeout_ns = USUAL_TIMEOUT_NS;
	uint64_t rounds = USUAL_ROUNDS;
	enum tracing mode = TRACED_FULL;
	struct error error;
	struct lab lab;
	int status;

	if (rounds_text &&
	    !g_ascii_string_to_unsigned(rounds_text, 10, MIN_ROUNDS, MAX_ROUNDS, &rounds, NULL))
		return complain("--rounds: '%s' is not a whole number from %d to %d", rounds_text,
				MIN_ROUNDS, MAX_ROUNDS);
	if (mode_text && !count)
		return complain("--mode goes with a command; without one, doctor tries every mode");
	if (timeout_text && count)
		return complain("--timeout is for doctor's own tests, not for a command");
	if (!option_duration("--timeout", timeout_text, &timeout_ns) ||
	    (count && !choose_mode(&mode)))
		return STATUS_TROUBLE;

	if (!lab_open(&lab, timeout_ns, &error))
		status = complain("%s", error.text);
	else if (count)
		status = examine_job(
			&lab, (struct trial){ .command = command, .mode = mode, .rounds = rounds });
	else
		status = examine_machine(&lab, rounds);
	lab_close(&lab);
	return status;
}

const struct verb doctor_verb = {
	.name = "doctor",
	.operands = "[-- CMD...]",
	.summary = "Check this machine, or what tracing costs a job",
	.options = options,
	.takes_command = true,
	.run = run,
};
