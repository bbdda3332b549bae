#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "samples.h"
#include "sanitize/name_set.h"
#include "streams.h"

#define auto_names __attribute__((cleanup(name_set_free))) struct name_set

static char *safe_name(const sbx_sanitizer_t *sanitizer, const char *path)
{
	char *name = NULL;

	ck_assert_int_eq(sbx_sanitize_name(sanitizer, path, &name), 0);
	return name;
}

static char *claim(struct name_set *names, const char *path)
{
	auto_free char *name = safe_name(NULL, path);
	char *unique = NULL;

	ck_assert_int_eq(name_set_claim(names, name, &unique), 0);
	return unique;
}

START_TEST(names_are_safe_and_relative)
{
	static const char *const cases[][2] = {
		{ "out/\u56FE 1.png", "out/\u56FE 1.png" },
		{ ".config", ".config" },
		{ "/a//./b/", "a/b" },
		{ "../../a", "__/__/a" },
		{ ".\033[m./\uFE0F../a", "__/__/a" },
		{ "..\\a", ".._a" },
		{ "-rf/--help", "_rf/_-help" },
		{ "~/a", "_/a" },
		{ "a\r\nb\tc", "a_b_c" },
		{ "a\xE2\x80\xAEgnp.sh\xFF", "agnp.sh\uFFFD" },
		{ "to/ken.txt", "[REDACTED].txt" },
		{ "\u200B", "_" },
		{ "", "_" },
	};
	auto_sanitizer *sanitizer =
		sanitizer_with("secret", "to/ken", "for", "json", "limit", "3", "sanitize", "off");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_free char *name = safe_name(sanitizer, cases[i][0]);

		ck_assert_str_eq(name, cases[i][1]);
	}
}

START_TEST(long_names_keep_their_extension)
{
	auto_buffer struct buffer path = { 0 };

	for (int i = 0; i < 1000; i++)
		buffer_printf(&path, "folder/");
	for (int i = 0; i < 1000; i++)
		buffer_printf(&path, "\u65E5");
	buffer_printf(&path, ".png");

	auto_free char *name = safe_name(NULL, path.data);

	ck_assert_uint_le(strlen(name), 1024);
	ck_assert_uint_eq(strlen(strrchr(name, '/') + 1), 83 * 3 + 4);
	ck_assert_str_eq(name + strlen(name) - 7, "\u65E5.png");
}

START_TEST(clashing_names_are_numbered)
{
	static const char *const cases[][2] = {
		{ "a.png", "a.png" },	    { "a\b.png", "a~2.png" },
		{ "a~2.png", "a~2~2.png" }, { "a.png", "a~3.png" },
		{ "d/x", "d/x" },	    { "d", "d~2" },
		{ "d/y", "d/y" },	    { "f", "f" },
		{ "f/x", "f~2/x" },	    { "f/y", "f~2/y" },
	};
	auto_names names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_free char *name = claim(&names, cases[i][0]);

		ck_assert_str_eq(name, cases[i][1]);
	}
}

START_TEST(numbers_do_not_make_a_name_too_long)
{
	auto_names names = { 0 };
	char path[1025] = { 0 };

	for (size_t i = 0; i < 1024; i++)
		path[i] = i % 200 == 199 ? '/' : 'x';
	for (int i = 0; i < 2; i++) {
		auto_free char *name = claim(&names, path);

		ck_assert_uint_eq(strlen(name), i ? 24 : 1024);
	}
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

START_TEST(any_names_can_be_created_in_one_folder)
{
	char folder[] = "/tmp/sbx-names-XXXXXX";
	auto_names names = { 0 };
	auto_buffer struct buffer path = { 0 };
	uint64_t seed = 5;

	ck_assert_ptr_nonnull(mkdtemp(folder));

	auto_close int root = open(folder, O_PATH | O_CLOEXEC);

	for (int round = 0; round < 1000; round++) {
		sample_text(&seed, round % 10 ? 6 : 900, &path);
		for (size_t i = 0; i < path.size; i++)
			if (!path.data[i] || sample_below(&seed, round % 10 ? 6 : 400) == 0)
				path.data[i] = '/';

		auto_free char *name = claim(&names, path.data);
		auto_free char *again = safe_name(NULL, name);

		ck_assert_str_eq(name, again);
		for (char *slash = name; (slash = strchr(slash, '/')); *slash++ = '/') {
			*slash = '\0';
			mkdirat(root, name, 0700);
		}
		ck_assert_msg(mknodat(root, name, S_IFREG | 0600, 0) == 0, "%s: %s", name,
			      strerror(errno));
	}
	ck_assert_int_eq(nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

#define FILE_OF(bytes, type)                                                                       \
	{                                                                                          \
		bytes, sizeof(bytes) - 1, type                                                     \
	}

START_TEST(media_types_come_from_the_first_bytes)
{
	static const struct {
		const char *bytes;
		size_t size;
		const char *type;
	} cases[] = {
		FILE_OF("\x89PNG\r\n\x1A\n\0\0\0\rIHDR", "image/png"),
		FILE_OF("\xFF\xD8\xFF\xE0\0\x10JFIF", "image/jpeg"),
		FILE_OF("RIFF\1\2\0\0WEBPVP8 ", "image/webp"),
		FILE_OF("%PDF-1.4\n%\xAC\xDC\n\0\1", "application/pdf"),
		FILE_OF("\177ELF\2\1\1\0", "application/x-executable"),
		FILE_OF("PK\3\4\0\0a.txt xl/", "application/zip"),
		FILE_OF("PK\3\4\0\0docProps/app.xml xl/",
			"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
		FILE_OF("\uFEFF\r\n<!DocType HTML><svg>", "text/html"),
		FILE_OF("<?xml version=\"1.0\"?>\n<svg>", "image/svg+xml"),
		FILE_OF("<?xml version=\"1.0\"?><a/>", "application/xml"),
		FILE_OF("{\r\n  \"a\": 1}", "application/json"),
		FILE_OF("[[1, 2], [3.5]]\n", "application/json"),
		FILE_OF("[{\"a\": 1}]", "application/json"),
		FILE_OF("[INFO] \033[1mstarted\n", "text/plain"),
		FILE_OF("[1] \"from R\"\n", "text/plain"),
		FILE_OF("MZ,ID3\r\ncaf\xE9,2\r\n", "text/plain"),
		FILE_OF("\1\2\3", "application/octet-stream"),
		FILE_OF("", "application/octet-stream"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_str_eq(sbx_media_type(cases[i].bytes, cases[i].size), cases[i].type);
}

Suite *test_suite(void)
{
	return suite_with("files", names_are_safe_and_relative, long_names_keep_their_extension,
			  clashing_names_are_numbered, numbers_do_not_make_a_name_too_long,
			  any_names_can_be_created_in_one_folder,
			  media_types_come_from_the_first_bytes);
}
