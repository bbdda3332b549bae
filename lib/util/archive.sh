#!/bin/sh
# Usage: archive.sh INPUT.a OUTPUT.a OBJCOPY AR CC...
# Makes the static library: one object in which only the public names are global, so that no
# internal name can clash with one of the program's.
set -eu
input=$1 output=$2 objcopy=$3 ar=$4
shift 4
"$@" -r -nostdlib -o "$output.o" -Wl,--whole-archive "$input"
"$objcopy" --localize-hidden "$output.o"
rm -f "$output"
"$ar" crsD "$output" "$output.o"
rm "$output.o"
