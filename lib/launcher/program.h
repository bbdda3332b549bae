/* What init is told to execute: the command line, the environment and the rlimits. */
#pragma once

#include "launcher/view/view.h"

/* `arguments` is the whole argv for LANGUAGE_NONE, and otherwise follows the script. */
int program_send(int init, const struct view *view, const struct policy *policy,
		 enum language_id language, const struct strings *arguments,
		 const struct strings *executables);
