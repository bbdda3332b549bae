"""Adds up the lines of counts with which the test programs end, from meson's log."""

import json
import re
import sys

COUNTS = re.compile(r"^\S+: (\d+) passed, (\d+) failed, (\d+) skipped$", re.MULTILINE)

passed = failed = skipped = 0
with open(sys.argv[1]) as log:
    for program in map(json.loads, log):
        output = program["stdout"]
        counts = COUNTS.findall(output)
        good, bad, left = map(int, counts[-1]) if counts else (0, 1, 0)
        passed += good
        failed += max(bad, program["result"] != "OK")
        skipped += left
        for reason in re.findall(r"^(?:SKIPPED|skipped).*", output, re.MULTILINE):
            print(f"{program['name']}: {reason}")
print(f"{skipped} skipped")
print(f"{passed} passed, {failed} failed")
sys.exit(1 if failed or not passed else 0)
