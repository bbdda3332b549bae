/* Keeps the safe names of one result's files apart, so that all can be created in one folder. */
#pragma once

/* All zeroes is an empty set. */
struct name_set {
	struct json_t *entries;
};

/*
 * Takes a name from sbx_sanitize_name() and gives, for the caller to free, one that is neither an
 * earlier file nor an earlier folder, and that lies beneath no earlier file. A part that clashes
 * gets a number: "plot.png", then "plot~2.png". The bounds on a name's length still hold.
 */
int name_set_claim(struct name_set *set, const char *name, char **unique);

void name_set_free(struct name_set *set);
