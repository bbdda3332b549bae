#include "launcher/program.h"

#include <inttypes.h>
#include <search.h>

#include "launcher/control.h"
#include "util/buffer.h"
#include "util/cleanup.h"

static const char *const fixed_variables[] = {
	"HOME=" HOME_PATH, "PWD=" WORK_PATH, "USER=" SANDBOX_NAME, "LOGNAME=" SANDBOX_NAME,
	"SHELL=/bin/bash", "LANG=C.UTF-8",   "TERM=dumb",	   "PYTHONUNBUFFERED=1",
};

/* These libraries would start a thread for each core of the host. */
static const char *const thread_variables[] = {
	"OMP_NUM_THREADS",   "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
	"RAYON_NUM_THREADS", "POLARS_MAX_THREADS",   "GOMAXPROCS",
};

struct image {
	struct control header;
	struct buffer strings;
};

static int add(struct image *image, enum exec_field list, const char *text)
{
	image->header.number[list]++;
	return buffer_append(&image->strings, text, strlen(text) + 1);
}

static int add_interpreter(struct image *image, const struct view *view, enum language_id id)
{
	const struct language *language = &languages[id];

	if (!view->interpreter[id])
		return fail_with(
			ENOENT,
			"%s: there is no %s in /usr/bin or on PATH; install it, or set `%s`",
			language->names[0], language->program, options[language->option].key);
	TRY(add(image, EXEC_ARGUMENTS, view->interpreter[id]));
	for (const char *const *word = language->arguments; *word; word++)
		TRY(add(image, EXEC_ARGUMENTS, *word));
	TRY(buffer_printf(&image->strings, CODE_PATH "/"));
	return add(image, EXEC_ARGUMENTS, language->script);
}

static int by_variable_name(const void *left, const void *right)
{
	return strncmp(left, right, strcspn(left, "=") + 1);
}

static void leave_alone(void *node)
{
	(void)node;
}

/* Of several values for one name the last counts: the job's, the handle's, then the default. */
static int add_variables(struct image *image, const struct view *view, const struct policy *policy)
{
	uint64_t threads = (policy_number(policy, OPTION_CPUS) + 999) / 1000;
	auto_strings struct strings all = { 0 };
	void *seen = NULL;
	int status = 0;

	TRY(strings_printf(&all, "PATH=%s", view->search_path));
	for (size_t i = 0; i < ARRAY_SIZE(fixed_variables); i++)
		TRY(strings_add(&all, fixed_variables[i]));
	for (size_t i = 0; i < ARRAY_SIZE(thread_variables); i++)
		TRY(strings_printf(&all, "%s=%" PRIu64, thread_variables[i], threads));
	TRY(strings_add_all(&all, &policy->value[OPTION_ENV]));
	for (size_t i = all.count; status == 0 && i-- > 0;) {
		char **winner = tsearch(all.item[i], &seen, by_variable_name);

		if (!winner)
			status = fail_memory();
		else if (*winner == all.item[i])
			status = add(image, EXEC_VARIABLES, all.item[i]);
	}
	tdestroy(seen, leave_alone);
	return status;
}

static int compose(struct image *image, const struct view *view, const struct policy *policy,
		   enum language_id language, const struct strings *arguments,
		   const struct strings *executables)
{
	uint64_t *field = image->header.number;

	if (language != LANGUAGE_NONE)
		TRY(add_interpreter(image, view, language));
	for (size_t i = 0; i < arguments->count; i++)
		TRY(add(image, EXEC_ARGUMENTS, arguments->item[i]));
	if (!field[EXEC_ARGUMENTS])
		return fail_with(EPROTO, "protocol: a job with nothing to run");
	TRY(add_variables(image, view, policy));
	for (size_t i = 0; i < executables->count; i++)
		TRY(add(image, EXEC_EXECUTABLES, executables->item[i]));
	field[EXEC_BYTES] = image->strings.size;
	field[EXEC_PROCESSES] = policy_number(policy, OPTION_PROCESSES);
	field[EXEC_CPU_TIME] = policy_number(policy, OPTION_CPU_TIME);
	/* The host's disks have no other bound. The page extra lets scratch space fill up first. */
	field[EXEC_FILE_SIZE] = policy_has(policy, OPTION_WRITE)
					? policy_number(policy, OPTION_DISK) + getpagesize()
					: UNLIMITED;
	return 0;
}

int program_send(int init, const struct view *view, const struct policy *policy,
		 enum language_id language, const struct strings *arguments,
		 const struct strings *executables)
{
	struct image image = { .header = { .type = CONTROL_EXEC } };
	int status = compose(&image, view, policy, language, arguments, executables);

	if (status == 0)
		status = control_send(init, &image.header);
	if (status == 0)
		status = control_send_blob(init, image.strings.data, image.strings.size);
	buffer_free(&image.strings);
	return status;
}
