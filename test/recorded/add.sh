#!/bin/sh
# add.sh SCRUB FOLDER...: packs folders that CUDALAT_TEST_KEEP received into recordings.
set -eu
scrub=$1
shift
for kept; do
	copy=$(mktemp -d)
	cp "$kept/truth.json" "$copy"
	number=0
	# A process's folder is named after its host.
	for process in "$kept"/trace/*/; do
		number=$((number + 1))
		target=$copy/trace/process-$number
		mkdir -p "$target"
		cp "$process/metadata" "$target"
		for chunk in "$process"/chunk-*; do
			"$scrub" <"$chunk" >"$target/${chunk##*/}"
		done
	done
	XZ_OPT=-6e tar -C "$copy" --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 \
		-cJf "$(dirname "$0")/$(basename "$kept").tar.xz" trace truth.json
	rm -r "$copy"
done
