/* A file's media type, from its first bytes. Its name is whatever the program chose. */
#include <string.h>
#include <strings.h>

#include "sanitize/forms.h"
#include "util/cleanup.h"

#define MOST_READ 1024
#define UNKNOWN "application/octet-stream"
#define OFFICE "application/vnd.openxmlformats-officedocument."

/* In `bytes`, a ? stands for any byte. */
struct signature {
	size_t offset;
	const char *bytes;
	size_t size;
	const char *type;
};

#define AT(offset, bytes, type)                                                                    \
	{                                                                                          \
		offset, bytes, sizeof(bytes) - 1, type                                             \
	}

/* Text can start with the letters of some of these, so they are tried only if it is not text. */
static const struct signature signatures[] = {
	AT(0, "\x89PNG\r\n\x1A\n", "image/png"),
	AT(0, "\xFF\xD8\xFF", "image/jpeg"),
	AT(0, "GIF8?a", "image/gif"),
	AT(0, "RIFF????WEBP", "image/webp"),
	AT(0, "BM????\0\0\0\0", "image/bmp"),
	AT(0, "II*\0", "image/tiff"),
	AT(0, "MM\0*", "image/tiff"),
	AT(4, "ftypavif", "image/avif"),
	AT(4, "ftypheic", "image/heic"),
	AT(4, "ftypM4A ", "audio/mp4"),
	AT(4, "ftypqt  ", "video/quicktime"),
	AT(4, "ftyp", "video/mp4"),
	AT(0, "\x1A\x45\xDF\xA3", "video/webm"),
	AT(0, "RIFF????AVI ", "video/x-msvideo"),
	AT(0, "RIFF????WAVE", "audio/wav"),
	AT(0, "ID3", "audio/mpeg"),
	AT(0, "fLaC", "audio/flac"),
	AT(0, "OggS\0", "application/ogg"),
	AT(0, "\x1F\x8B\x08", "application/gzip"),
	AT(0, "BZh?1AY&SY", "application/x-bzip2"),
	AT(0, "\3757zXZ\0", "application/x-xz"),
	AT(0, "\x28\xB5\x2F\xFD", "application/zstd"),
	AT(0, "7z\xBC\xAF\x27\x1C", "application/x-7z-compressed"),
	AT(0, "PK\5\6", "application/zip"),
	AT(257, "ustar", "application/x-tar"),
	AT(0, "SQLite format 3\0", "application/vnd.sqlite3"),
	AT(0, "PAR1", "application/vnd.apache.parquet"),
	AT(0, "ARROW1\0", "application/vnd.apache.arrow.file"),
	AT(0, "\x89HDF\r\n\x1A\n", "application/x-hdf5"),
	AT(0, "\x93NUMPY", "application/x-npy"),
	AT(0, "\0asm", "application/wasm"),
	AT(0, "\177ELF", "application/x-executable"),
	AT(0, "MZ", "application/vnd.microsoft.portable-executable"),
};

/* How a text starts, in any letter case, and what it must also contain. */
static const struct {
	const char *start;
	const char *contains;
	const char *type;
} text_openings[] = {
	{ "%PDF-", "", "application/pdf" },    { "%!PS", "", "application/postscript" },
	{ "<!doctype html", "", "text/html" }, { "<html", "", "text/html" },
	{ "<head>", "", "text/html" },	       { "<body", "", "text/html" },
	{ "<script", "", "text/html" },	       { "<style", "", "text/html" },
	{ "<table", "", "text/html" },	       { "<div", "", "text/html" },
	{ "<", "<html", "text/html" },	       { "<", "<svg", "image/svg+xml" },
	{ "<?xml", "", "application/xml" },
};

static bool matches(struct bytes file, const struct signature *signature)
{
	if (file.size < signature->offset + signature->size)
		return false;
	for (size_t i = 0; i < signature->size; i++)
		if (signature->bytes[i] != '?' &&
		    (uint8_t)signature->bytes[i] != file.data[signature->offset + i])
			return false;
	return true;
}

static bool contains(struct bytes file, const char *text)
{
	return memmem(file.data, file.size, text, strlen(text));
}

static bool starts_with(struct bytes file, const char *text)
{
	return file.size >= strlen(text) &&
	       strncasecmp((const char *)file.data, text, strlen(text)) == 0;
}

/* In any encoding that extends ASCII. Logs have bells, backspaces and colours. */
static bool is_text(struct bytes file)
{
	for (size_t i = 0; i < file.size; i++)
		if (file.data[i] < '\a' ||
		    (file.data[i] > '\r' && file.data[i] < ' ' && file.data[i] != 0x1B))
			return false;
	return file.size;
}

/* An object with a key, or an array of anything but bare words, unlike "[INFO]" or "[1/3]". */
static bool looks_like_json(struct bytes text)
{
	if (text.size < 2 || (text.data[0] != '{' && text.data[0] != '['))
		return false;

	struct bytes inner = forms_trim(bytes_after(text, 1));

	if (text.data[0] == '{')
		return starts_with(inner, "\"") || starts_with(inner, "}");
	for (size_t i = 0; i < inner.size; i++)
		if (!strchr("0123456789+-.eE,[] \t\r\n", inner.data[i]))
			return (inner.data[i] == '"' || inner.data[i] == '{') &&
			       !memchr(inner.data, ']', i);
	return true;
}

static const char *text_type(struct bytes text)
{
	text = forms_trim(text);
	for (size_t i = 0; i < ARRAY_SIZE(text_openings); i++)
		if (starts_with(text, text_openings[i].start) &&
		    contains(text, text_openings[i].contains))
			return text_openings[i].type;
	return looks_like_json(text) ? "application/json" : "text/plain";
}

/* The names of an archive's first members are among its first bytes. */
static const char *zip_type(struct bytes file)
{
	static const char *const folders[][2] = {
		{ "xl/", OFFICE "spreadsheetml.sheet" },
		{ "word/", OFFICE "wordprocessingml.document" },
		{ "ppt/", OFFICE "presentationml.presentation" },
	};
	bool office = contains(file, "[Content_Types].xml") || contains(file, "docProps/");

	for (size_t i = 0; office && i < ARRAY_SIZE(folders); i++)
		if (contains(file, folders[i][0]))
			return folders[i][1];
	return "application/zip";
}

const char *sbx_media_type(const void *data, size_t size)
{
	if (!data)
		return UNKNOWN;

	struct bytes file = bytes_first((struct bytes){ data, size }, MOST_READ);

	/* A PDF starts as text, and may or may not go on so. */
	if (is_text(file) || starts_with(file, "%PDF-"))
		return text_type(file);
	if (starts_with(file, "PK\3\4"))
		return zip_type(file);
	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++)
		if (matches(file, &signatures[i]))
			return signatures[i].type;
	return UNKNOWN;
}
