#include "api/audit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <syslog.h>
#include <time.h>

#include "api/result_json.h"
#include "util/cleanup.h"
#include "util/error.h"
#include "util/io.h"
#include "util/path.h"

#define FORMAT_VERSION 1

/* A program could rewrite a log there, or leave a link in its place. */
static int check_out_of_reach(const char *log, const struct policy *policy)
{
	const struct strings *writable = &policy->value[OPTION_WRITE];
	char path[PATH_MAX], source[PATH_MAX], target[PATH_MAX], folder[PATH_MAX], real[PATH_MAX];

	if (*log != '/' && !getcwd(folder, sizeof(folder)))
		return fail_errno("audit-log: find the working directory");
	TRY(path_format(path, "%s/%s", *log == '/' ? "" : folder, log));
	path_tidy(path);
	for (; !equal(path, "/"); path_up(path)) {
		for (size_t i = 0; i < writable->count && realpath(path, real); i++) {
			TRY(option_split_mount(writable->item[i], source, target));
			if (realpath(source, folder) && path_within(real, folder))
				return fail_with(
					EPERM,
					"audit-log: %s is within %s, which programs can write; "
					"put it elsewhere",
					log, source);
		}
	}
	return 0;
}

int audit_open(struct audit *audit, const struct policy *policy)
{
	const char *log = policy_text(policy, OPTION_AUDIT_LOG);

	if (!log)
		return 0;
	audit->fd = -1;
	audit->on = true;
	if (equal(log, "syslog"))
		return access("/dev/log", W_OK) < 0
			       ? fail_errno("audit-log: no syslog daemon listens at /dev/log")
			       : 0;
	TRY(check_out_of_reach(log, policy));
	audit->fd =
		above_stdio(open(log, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0600));
	return audit->fd < 0 ? fail_errno("audit-log: open %s", log) : 0;
}

int audit_begin(struct audit *audit, const sbx_job_t *job)
{
	auto_buffer struct buffer argv = { 0 };
	bool is_argv = job->language == LANGUAGE_NONE;
	const struct buffer *code = is_argv ? &argv : &job->code;
	uint64_t id[2];

	if (!audit->on)
		return 0;
	for (size_t i = 0; is_argv && i < job->arguments.count; i++)
		TRY(buffer_append(&argv, job->arguments.item[i],
				  strlen(job->arguments.item[i]) + 1));
	if (getrandom(id, sizeof(id), GRND_INSECURE) < 0)
		return fail_errno("audit-log: pick an id");
	snprintf(audit->run, sizeof(audit->run), "%016" PRIx64 "%016" PRIx64, id[0], id[1]);
	audit->language = is_argv ? NULL : languages[job->language].names[0];
	sha256_hex(code->data, code->size, audit->code_sha256);
	return 0;
}

/* The log may be a pipe, whose reader's end must not kill the host. */
static int write_line(int fd, const struct buffer *line)
{
	sigset_t broken_pipe, before;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);

	int status = write_all(fd, line->data, line->size) < 0 ? fail_errno("audit-log: write") : 0;

	if (status == -EPIPE && !sigismember(&before, SIGPIPE))
		sigtimedwait(&broken_pipe, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return status == -EAGAIN ? -EIO : status;
}

/* Takes over `fields`. */
static int record(const struct audit *audit, const char *type, int priority, json_t *fields)
{
	auto_buffer struct buffer line = { 0 };
	struct timespec now;
	struct tm parts;
	char date[32];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(date, sizeof(date), "%FT%T", gmtime_r(&now.tv_sec, &parts));

	json_auto_t *object = json_pack("{si so ss ss}", "version", FORMAT_VERSION, "time",
					json_sprintf("%s.%03ldZ", date, now.tv_nsec / 1000000),
					"type", type, "run", audit->run);
	auto_free char *text = json_object_update_new(object, fields) < 0
				       ? NULL
				       : json_dumps(object, JSON_ENSURE_ASCII | JSON_TIMES);

	if (!text)
		return fail_memory();
	if (audit->fd < 0) {
		syslog(LOG_AUTHPRIV | priority, "%s", text);
		return 0;
	}
	TRY(buffer_printf(&line, "%s\n", text));
	return write_line(audit->fd, &line);
}

int audit_event(const struct audit *audit, const sbx_event_t *event, uint64_t count)
{
	if (!audit || !audit->on)
		return 0;
	return record(audit, "event", event->action == ACTION_NOTED ? LOG_INFO : LOG_WARNING,
		      event_to_json(event, count));
}

int audit_run(const struct audit *audit, const sbx_result_t *result, const char *failure)
{
	if (!audit->on)
		return 0;

	json_auto_t *fields = json_pack("{ss? ss}", "language", audit->language, "code_sha256",
					audit->code_sha256);

	if (json_object_update_new(fields, result ? summary_to_json(result)
						  : json_pack("{sn so}", "outcome", "message",
							      text_to_json(failure))) < 0)
		return fail_memory();
	return record(audit, "run", LOG_INFO, json_incref(fields));
}

void audit_close(struct audit *audit)
{
	if (audit->on)
		close_fd(&audit->fd);
}
