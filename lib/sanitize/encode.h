/* Writes clean text as a piece of some other format. */
#pragma once

#include "sanitize/stage.h"

struct encoder;

struct format {
	const char *name;
	int (*encode)(struct encoder *encoder, struct bytes in, bool last, struct buffer *out);
	const char *quote;	    /* written before and after the text */
	const char *const *escapes; /* for each of 256 bytes, its replacement or NULL */
};

/* To start a stream, set `format` and zero the rest. */
struct encoder {
	const struct format *format;
	bool opened;
	struct buffer held; /* the start of the text, where the opening depends on it */
	struct {
		uint8_t mark;
		size_t size;
		size_t run; /* how many marks in a row the text so far ends with */
		bool mid_line;
	} fence;
};

/* Looks up a format in any letter case. *format is NULL for "text", which needs no encoder. */
int format_find(const char *name, const struct format **format);

/* These take whole characters. `last` says that the text ends with them. */
int encode_escaped(struct encoder *encoder, struct bytes in, bool last, struct buffer *out);
int encode_csv(struct encoder *encoder, struct bytes in, bool last, struct buffer *out);
int encode_markdown(struct encoder *encoder, struct bytes in, bool last, struct buffer *out);
