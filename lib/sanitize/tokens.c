#include "sanitize/tokens.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "util/cleanup.h"
#include "util/error.h"

#define MATCH_LIMIT 1000000

#define ALNUM "[A-Za-z0-9]"
#define WORD "[A-Za-z0-9_-]"
/* Not inside a word, though straight after an escape such as \n or %20. */
#define START "(?:(?<!" WORD ")|(?<=\\\\[nt])|(?<=%[0-9A-F]{2}))"

#define KEY_LABEL "[A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----"
/* A line break, real or escaped, and a line of base64. */
#define KEY_LINES "(?:(?:\\\\r)?+(?:\\\\n)?+\\s{0,24}+[A-Za-z0-9+/=]{16,4096}+)"

/*
 * Each format has a fixed prefix, so hashes and words never match. Every repeat is bounded, which
 * bounds what a stream holds back. A repeat that can fail after a long run either cannot start
 * inside such a run or stops at the next prefix, which keeps the search linear.
 */
static const char formats_pattern[] =
	/* GitHub, GitLab */
	"gh[pousr]_" ALNUM "{36,255}+|github_pat_\\w{22,255}+|glpat-" WORD "{20,255}+"
	/* Slack, Stripe, Google */
	"|(?:xox[abeprs]|xapp)-[0-9]" WORD "{10,255}+|[rs]k_(?:live|test)_" ALNUM "{16,255}+"
	"|AIza" WORD "{35}|ya29\\." WORD "{20,4096}+"
	/* npm, PyPI */
	"|npm_" ALNUM "{36,255}+|pypi-AgE" WORD "{50,4096}+"
	/* AWS key ids, Hugging Face, OpenAI and Anthropic, JSON web tokens */
	"|(?=[Ahse])" START "(?:A[KS]IA[A-Z0-9]{16}(?!" ALNUM ")|hf_" ALNUM "{34,255}+"
	"|sk-(?:(?:proj|svcacct|admin|ant)-" WORD "{32,512}+|" ALNUM "{32,255}+)"
	"|eyJ" WORD "{8,4096}+\\.eyJ" WORD "{4,8192}+\\." WORD "{0,4096}+)"
	/* PEM and PGP keys: up to the footer, or without one, while the lines look like a key */
	"|-----BEGIN " KEY_LABEL "(?:(?:[^-]{0,128}+-(?!-)){0,8}+[^-]{0,16384}+-----END " KEY_LABEL
	"|" KEY_LINES "{0,100}+)";

/* Up to a footer that has no header, or else a word and any lines of a key that follow it. */
static const char rest_pattern[] = "(?s)\\A(?:(?>.*?-----(?:BEGIN|END) )(?<=END )" KEY_LABEL
				   "|[A-Za-z0-9_.+/=-]*+" KEY_LINES "*+)";

struct token_formats {
	pcre2_code *formats;
	pcre2_code *rest;
	pcre2_match_context *limits;
};

struct token_search {
	const struct token_formats *formats;
	pcre2_match_data *match;
};

static int fail_pcre2(const char *step, int error)
{
	PCRE2_UCHAR message[128];

	pcre2_get_error_message(error, message, sizeof(message));
	return fail_with(ENOMEM, "redact-tokens: %s: %s", step, message);
}

static int compile(const char *pattern, pcre2_code **code)
{
	PCRE2_SIZE offset;
	int error;

	*code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
	return *code ? 0 : fail_pcre2("compile the formats", error);
}

static int compile_all(struct token_formats *formats)
{
	TRY(compile(formats_pattern, &formats->formats));
	TRY(compile(rest_pattern, &formats->rest));
	/* Where executable memory is refused, the interpreter finds the same matches. */
	pcre2_jit_compile(formats->formats, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD);
	formats->limits = pcre2_match_context_create(NULL);
	if (!formats->limits)
		return fail_memory();
	pcre2_set_match_limit(formats->limits, MATCH_LIMIT);
	return 0;
}

int tokens_compile(struct token_formats **formats)
{
	struct token_formats *made = calloc(1, sizeof(*made));
	int status = made ? compile_all(made) : fail_memory();

	if (status < 0)
		tokens_free(made);
	else
		*formats = made;
	return status;
}

void tokens_free(struct token_formats *formats)
{
	if (!formats)
		return;
	pcre2_code_free(formats->formats);
	pcre2_code_free(formats->rest);
	pcre2_match_context_free(formats->limits);
	free(formats);
}

int tokens_search_new(const struct token_formats *formats, struct token_search **search)
{
	auto_free struct token_search *made = malloc(sizeof(*made));

	if (!made)
		return fail_memory();
	*made = (struct token_search){ formats, pcre2_match_data_create(1, NULL) };
	if (!made->match)
		return fail_memory();
	*search = take_pointer(made);
	return 0;
}

void tokens_search_free(struct token_search *search)
{
	if (search)
		pcre2_match_data_free(search->match);
	free(search);
}

static int find(struct token_search *search, const pcre2_code *code, struct bytes text, size_t from,
		uint32_t options, size_t range[2])
{
	int result = pcre2_match(code, text.data, text.size, from, options, search->match,
				 search->formats->limits);

	if (result == PCRE2_ERROR_NOMATCH)
		return TOKEN_NONE;
	if (result < 0 && result != PCRE2_ERROR_PARTIAL)
		return fail_pcre2("search", result);
	range[0] = pcre2_get_ovector_pointer(search->match)[0];
	range[1] = pcre2_get_ovector_pointer(search->match)[1];
	return result < 0 ? TOKEN_OPEN : TOKEN_WHOLE;
}

int tokens_find(struct token_search *search, struct bytes text, size_t from, bool complete,
		size_t range[2])
{
	return find(search, search->formats->formats, text, from, complete ? 0 : PCRE2_PARTIAL_HARD,
		    range);
}

int tokens_cut_rest(struct token_search *search, struct bytes text, size_t *size)
{
	size_t range[2] = { 0 };

	TRY(find(search, search->formats->rest, bytes_first(text, TOKENS_WINDOW), 0, 0, range));
	*size = range[1];
	return 0;
}
