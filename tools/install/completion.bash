# Bash completion for cudalat. Verbs, options and their choices come from the tool's own help.
_cudalat() {
	local word=$2 previous=$3 verb=${COMP_WORDS[1]} help words i

	if ((COMP_CWORD == 1)); then
		words=$("$1" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\) .*/\1/p')
		mapfile -t COMPREPLY < <(compgen -W "$words --help --library --version" -- "$word")
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
		return
	done
	# Bash splits --mode=calls at the sign.
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	help=$(COLUMNS=100 "$1" "$verb" --help 2>/dev/null)
	if [[ $word == -* ]]; then
		words=$(sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help")
	elif [[ $previous == --* && $help =~ "$previous="([^[:space:]]+) ]]; then
		[[ ${BASH_REMATCH[1]} != *"|"* ]] || words=${BASH_REMATCH[1]//|/ }
	elif [[ $verb == attach && $previous != -? ]]; then
		words=$(grep -ls '/libcuda\.so' /proc/[0-9]*/maps | cut -d/ -f3)
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _cudalat cudalat
