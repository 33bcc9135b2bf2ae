//go:build libxml2

// Parsing, confined to the files that the call was given.

#include "call.h"

#include <libxml/parserInternals.h>
#include <libxml/SAX2.h>
#include <libxml/uri.h>

static const char *last_segment(const char *path) {
	const char *segment = path;
	for (; *path != '\0'; path++) {
		if (*path == '/' || *path == '\\') segment = path + 1;
	}
	return segment;
}

static int same_name(const char *url, const char *other) {
	char *a = xmlURIUnescapeString(url, 0, NULL), *b = xmlURIUnescapeString(other, 0, NULL);
	int same = a != NULL && b != NULL && strcmp(last_segment(a), last_segment(b)) == 0;
	xmlFree(a);
	xmlFree(b);
	return same;
}

static const char *after(const char *text) { return text + strlen(text) + 1; }

// find_file returns the text of the file whose name the URL ends in, or NULL.
static const char *find_file(const char *url) {
	const char *file = call.files.bytes;
	for (int left = call.files.length; url != NULL && left > 0;) {
		const char *text = after(file), *next = after(text);
		if (same_name(url, file)) return text;
		left -= next - file;
		file = next;
	}
	return NULL;
}

static const char not_given[] = "it refers to \"%s\", and only the files that are named with include are read";

static xmlParserInputPtr load(const char *url, const char *id, xmlParserCtxtPtr parser) {
	enum { MOST_LOADS = 256 }; // a file that includes itself through a folder has a new URL each time
	const char *text = find_file(url);
	if (text == NULL || ++call.loads > MOST_LOADS) {
		refuse(NULL, text == NULL ? not_given : "its files refer to each other without end%.0s", url);
		return NULL;
	}
	xmlParserInputPtr in = xmlNewStringInputStream(parser, BAD_CAST text);
	if (in != NULL) in->filename = (char *)xmlCharStrdup(url);
	return in;
}

static xmlNodePtr instruction(xsltTransformContextPtr transform) { return transform != NULL ? transform->inst : NULL; }

static int may_read(xsltSecurityPrefsPtr prefs, xsltTransformContextPtr transform, const char *url) {
	if (find_file(url) != NULL) return 1;
	refuse(instruction(transform), not_given, url);
	return 0;
}

static int may_write(xsltSecurityPrefsPtr prefs, xsltTransformContextPtr transform, const char *url) {
	refuse(instruction(transform), "it would write to \"%s\", and a stylesheet writes only its result", url);
	return 0;
}

void confine(void) {
	xmlSetExternalEntityLoader(load);
	xsltSecurityPrefsPtr prefs = xsltNewSecurityPrefs();
	xsltSetSecurityPrefs(prefs, XSLT_SECPREF_READ_FILE, may_read);
	xsltSetSecurityPrefs(prefs, XSLT_SECPREF_READ_NETWORK, may_read);
	xsltSetSecurityPrefs(prefs, XSLT_SECPREF_WRITE_FILE, may_write);
	xsltSetSecurityPrefs(prefs, XSLT_SECPREF_CREATE_DIRECTORY, may_write);
	xsltSetSecurityPrefs(prefs, XSLT_SECPREF_WRITE_NETWORK, may_write);
	xsltSetDefaultSecurityPrefs(prefs);
}

static void refuse_entity(void *parser, const xmlChar *name, int type, const xmlChar *public_id, const xmlChar *system_id, xmlChar *content) {
	refuse(NULL, "the DOCTYPE declares the entity \"%s\", which is not allowed", (const char *)name);
	call.report->problems[0].line = xmlSAX2GetLineNumber(parser);
	xmlStopParser(parser);
}

// parse lets only the administrator's files, which have a URL, declare entities.
static xmlDocPtr parse(input text, const char *url) {
	xmlParserCtxtPtr parser = xmlNewParserCtxt();
	if (parser == NULL) return NULL;
	int options = XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_BIG_LINES | XML_PARSE_IGNORE_ENC;
	if (url != NULL) {
		options |= XML_PARSE_NOENT;
	} else {
		parser->sax->entityDecl = refuse_entity;
	}
	xmlDocPtr doc = xmlCtxtReadMemory(parser, text.bytes, text.length, url, "UTF-8", options);
	xmlFreeParserCtxt(parser);
	if (call.report->count > 0) {
		call.report->count = 1; // later errors follow from the first
		call.report->malformed = 1;
		xmlFreeDoc(doc);
		return NULL;
	}
	return doc;
}

xmlDocPtr parse_first_file(void) {
	const char *url = call.files.bytes, *text = after(url);
	return parse((input){text, strlen(text)}, url);
}

xmlDocPtr parse_document(input text) { return parse(text, NULL); }
