//go:build libxml2

// The libraries' errors, gathered in the call's report.

#include "call.h"

#include <stdarg.h>

static void add_problem(const char *url, int line, const char *format, const char *text) {
	if (call.report == NULL || call.refused || call.report->count++ >= MOST_PROBLEMS) return;
	problem *p = &call.report->problems[call.report->count - 1];
	snprintf(p->message, sizeof p->message, format, text);
	const char *slash = url != NULL ? strrchr(url, '/') : NULL;
	snprintf(p->file, sizeof p->file, "%s", slash != NULL ? slash + 1 : "");
	p->line = line;
}

void on_error(void *unused, reported_error error) {
	if (error->level >= XML_ERR_ERROR && error->message != NULL) add_problem(error->file, error->line, "%s", error->message);
}

static int begins(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

// on_message takes libxslt's errors: a heading such as "runtime error: file URL line 3 element x", then the cause.
void on_message(void *unused, const char *format, ...) {
	char text[8192];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	problem *place = &call.place;
	if (begins(format, "%s: ") && (begins(text, "runtime error") || begins(text, "compilation error") || begins(text, "error:"))) {
		char *line = strstr(text, " line ");
		place->line = line != NULL ? atoi(line + strlen(" line ")) : 0;
		if (line != NULL) *line = '\0';
		const char *slash = strrchr(text, '/');
		snprintf(place->file, sizeof place->file, "%s", slash != NULL ? slash : "");
	} else if (text[strspn(text, " \n")] != '\0' && strcmp(text, "error\n") != 0) {
		add_problem(place->file, place->line, "%s", text);
		place->file[0] = place->line = 0;
	}
}

// refuse replaces what has been reported, and silences the errors that follow from it.
void refuse(xmlNodePtr at, const char *format, const char *name) {
	if (call.report != NULL && !call.refused) call.report->count = 0;
	add_problem(at != NULL ? (const char *)at->doc->URL : NULL, at != NULL ? xmlGetLineNo(at) : 0, format, name != NULL ? name : "");
	call.refused = 1;
}
