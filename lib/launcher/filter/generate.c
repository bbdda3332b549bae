/*
 * Build-time tool: compiles syscalls.c with libseccomp, and prints the programs as C.
 *
 * libseccomp has no "otherwise" for a call with conditions. So each program is three of its filters
 * end to end, each reached wherever the one before would allow: the calls that are refused, those
 * that are stopped for the monitor, and the allowlist.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/filter/filter.h"
#include "launcher/filter/syscalls.h"

#define UNKNOWN SCMP_ACT_ERRNO(ENOSYS)

#define ENCLOSED (FILTER_WATCHED | FILTER_SHARED_PIDS)
#define EXPOSED (ENCLOSED | FILTER_EXPOSED | FILTER_NO_IP)

static const unsigned profiles[] = {
	0,
	FILTER_FILES,
	FILTER_WATCHED,
	FILTER_WATCHED | FILTER_FILES,
	FILTER_TEMPLATE,
	EXPOSED,
	EXPOSED | FILTER_OLD_LANDLOCK,
	ENCLOSED,
	ENCLOSED | FILTER_FILES,
	ENCLOSED | FILTER_NO_IP,
	ENCLOSED | FILTER_NO_IP | FILTER_FILES,
};

static void require(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "cannot generate the seccomp filter: %s\n", what);
	exit(1);
}

static scmp_filter_ctx new_filter(uint32_t fallback)
{
	scmp_filter_ctx filter = seccomp_init(fallback);

	require(filter, "seccomp_init");
	/* Other ABIs (i386, x32) number their calls differently, and get none. */
	require(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, UNKNOWN) == 0, "other ABIs");
	/* A search tree: the kernel runs the program for every call number as it installs it. */
	require(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0, "optimize");
	return filter;
}

static void add(scmp_filter_ctx filter, const struct exception *rule)
{
	unsigned conditions = rule->when[1].op ? 2 : rule->when[0].op ? 1 : 0;
	char *names = strdup(rule->names);

	require(names, "out of memory");
	for (char *rest = names, *name; (name = strsep(&rest, " "));) {
		int call = seccomp_syscall_resolve_name(name);

		/* This architecture or this libseccomp lacks it, so the allowlist will too. */
		if (call < 0)
			continue;
		require(!seccomp_rule_add_array(filter, rule->action, call, conditions, rule->when),
			name);
	}
	free(names);
}

static size_t export(scmp_filter_ctx filter, struct sock_filter *code, size_t room)
{
	FILE *file = tmpfile();

	require(file && seccomp_export_bpf(filter, fileno(file)) == 0, "seccomp_export_bpf");
	rewind(file);

	size_t length = fread(code, sizeof(*code), room, file);

	require(length && length < room, "the program is too long");
	fclose(file);
	seccomp_release(filter);
	return length;
}

/* Nobody monitors a template: of the calls that others stop, it gets those on its allowlist. */
static bool applies(const struct exception *rule, unsigned profile)
{
	if (rule->unless & profile ||
	    (profile == FILTER_TEMPLATE && rule->action == SCMP_ACT_NOTIFY))
		return false;
	return (rule->profile & profile) == rule->profile;
}

/* Appends the exceptions that stop calls, or the others, and leads on from where they allow. */
static size_t append_exceptions(unsigned profile, bool stopping, struct sock_filter *code,
				size_t start)
{
	scmp_filter_ctx filter = new_filter(SCMP_ACT_ALLOW);

	for (const struct exception *rule = exceptions; rule->names; rule++)
		if (applies(rule, profile) && (rule->action == SCMP_ACT_NOTIFY) == stopping)
			add(filter, rule);

	size_t end = start + export(filter, code + start, FILTER_LENGTH_MAX - start);

	for (size_t i = start; i < end; i++)
		if (code[i].code == (BPF_RET | BPF_K) && code[i].k == SCMP_ACT_ALLOW)
			code[i] = (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, end - i - 1);
	return end;
}

static size_t compile(unsigned profile, struct sock_filter *code)
{
	/* With no tracer that is ENOSYS too, but unlike an errno it does not outrank a copy's
	 * NOTIFY. */
	scmp_filter_ctx allowlist =
		new_filter(profile == FILTER_TEMPLATE ? SCMP_ACT_TRACE(0) : UNKNOWN);
	size_t joint =
		append_exceptions(profile, true, code, append_exceptions(profile, false, code, 0));

	for (const char *const *names = allowed; *names; names++)
		add(allowlist, &(struct exception){ *names, SCMP_ACT_ALLOW });
	if (profile == FILTER_TEMPLATE)
		add(allowlist, &(struct exception){ allowed_for_template, SCMP_ACT_ALLOW });
	return joint + export(allowlist, code + joint, FILTER_LENGTH_MAX - joint);
}

static void print_stopped_calls(void)
{
	puts("const struct named_call stopped_calls[] = {");
	for (const struct exception *rule = exceptions; rule->names; rule++) {
		char *names = strdup(rule->action == SCMP_ACT_NOTIFY ? rule->names : "");

		require(names, "out of memory");
		for (char *rest = names, *name; (name = strsep(&rest, " "));)
			if (seccomp_syscall_resolve_name(name) >= 0)
				printf("{ %d, \"%s\" },\n", seccomp_syscall_resolve_name(name),
				       name);
		free(names);
	}
	puts("{ 0 } };");
}

int main(void)
{
	static struct sock_filter code[FILTER_LENGTH_MAX];

	/* The kernel that builds this need not be able to run it. */
	require(seccomp_api_set(5) == 0, "seccomp_api_set");
	puts("#include \"launcher/filter/filter.h\"\nconst struct filter filters[] = {");
	for (size_t n = 0; n < sizeof(profiles) / sizeof(*profiles); n++) {
		size_t length = compile(profiles[n], code);

		printf("{ %u, (const struct sock_filter[]){\n", profiles[n]);
		for (size_t i = 0; i < length; i++)
			printf("{ %#x, %u, %u, %#x },\n", code[i].code, code[i].jt, code[i].jf,
			       code[i].k);
		printf("}, %zu },\n", length);
	}
	puts("{ 0 } };");
	print_stopped_calls();
	return fflush(stdout) != 0;
}
