#include "following.h"

#include "cmd.h"
#include "input.h"

bool option_live(const char *threshold, const char *hang, struct live_options *options)
{
	options->hang_ns = LIVE_DEFAULT_HANG_NS;
	if (!option_threshold(threshold, &options->threshold_ns) ||
	    !option_duration("--hang", hang, &options->hang_ns))
		return false;
	if (options->hang_ns < SECOND)
		complain("--hang: '%s' is under 1s, and a shorter silence is no hang", hang);
	return options->hang_ns >= SECOND;
}
