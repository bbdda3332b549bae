#include "policy/languages.h"

#include <strings.h>

#include "util/error.h"

const struct language languages[LANGUAGE_COUNT] = {
	[LANGUAGE_PYTHON] = { .names = { "python", "py", "python3", "py3" },
			      .program = "python3",
			      .option = OPTION_PYTHON,
			      .script = "main.py",
			      .arguments = { RUNTIME_PATH "/run.py" } },
	[LANGUAGE_JAVASCRIPT] = { .names = { "javascript", "js", "node", "nodejs", "mjs", "cjs" },
				  .program = "node",
				  .option = OPTION_NODE,
				  .script = "main.js",
				  .arguments = { "--require", RUNTIME_PATH "/run.js" } },
	[LANGUAGE_BASH] = { .names = { "bash", "sh", "shell" },
			    .program = "bash",
			    .option = -1,
			    .script = "main.sh",
			    .needs_plain_lines = true },
};

int language_find(const char *name)
{
	for (int id = 0; id < LANGUAGE_COUNT; id++)
		for (const char *const *known = languages[id].names; *known; known++)
			if (strcasecmp(name, *known) == 0)
				return id;
	return fail_with(EINVAL, "unknown language '%.100s'; use python, javascript or bash", name);
}
