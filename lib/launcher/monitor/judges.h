/* Each describes one family of stopped calls, and gives CALL_PROCEED or a negative errno. */
#pragma once

#include "launcher/monitor/call.h"
#include "util/strings.h"

/* `permitted` is NULL unless the level is strict. */
int judge_exec(const struct call *call, const struct strings *permitted);

bool is_file_call(int number);
int judge_file(const struct call *call);
