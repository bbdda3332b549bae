/*
 * Times the container provider beside the engine's own command, on one engine and image.
 * `BENCH=1 tests/providers/container ENGINE` starts those, and sets the variables read here.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "race.h"

#define SNIPPET "print(1+2)"

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	if (!value)
		errx(2, "%s is not set; start this with BENCH=1 tests/providers/container", name);
	return value;
}

/* Commands get a bare environment. */
static const char *passed_on(const char *name)
{
	char *assignment;

	if (asprintf(&assignment, "%s=%s", name, variable(name)) < 0)
		err(1, "asprintf");
	return assignment;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: bench-providers PATH_OF_SBX");

	const char *image = variable("SBX_TEST_IMAGE"), *host = passed_on("DOCKER_HOST");
	const char *path = passed_on("PATH"), *slowdown = getenv("SBX_TEST_SLOWDOWN");
	const int settle_ms = 1500 * (slowdown ? (int)strtol(slowdown, NULL, 10) : 1);
	const struct entrant entrants[] = {
		{ "docker run --rm",
		  WORDS("/usr/bin/env", path, host, "docker", "run", "--rm", "--network=none",
			image, "python3", "-c", SNIPPET),
		  .gap_ms = 10 },
		{ "sbx run, cold",
		  WORDS("/usr/bin/env", path, host, argv[1], "run", "--provider=container",
			"--image", image, "-l", "python", "-c", SNIPPET),
		  .gap_ms = 10, .against = "docker run --rm", .target = 1.0 },
		{ "sbx_run, with one ready", .language = "python", .code = SNIPPET,
		  .options = WORDS("provider", "container", "image", image), .gap_ms = settle_ms,
		  .against = "docker run --rm", .target = 0.2 },
		{ 0 },
	};

	race("Python's " SNIPPET " in a container", entrants, 15, 3);
	return 0;
}
