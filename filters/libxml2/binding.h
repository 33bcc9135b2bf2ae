//go:build libxml2

// Each function does a whole job in one call, because libxml2 keeps its handlers for each thread and a
// goroutine may change threads between calls.

#include <stddef.h>
#include <libxml/schemasInternals.h>
#include <libxml/xmlschemas.h>
#include <libxslt/xsltInternals.h>

enum { MOST_PROBLEMS = 5, LONGEST_MESSAGE = 512 };

typedef enum { WITHIN_BUDGET, OVER_TIME, OVER_STEPS, OVER_MEMORY, OVER_OUTPUT } overrun;

typedef struct {
	char file[768]; // the last segment of its URL; empty for the document
	int line;
	char message[LONGEST_MESSAGE];
} problem;

// report is what a call found wrong. The caller zeroes it.
typedef struct {
	int count; // may be more than are kept
	problem problems[MOST_PROBLEMS];
	int malformed; // the input is not XML
	overrun overrun;
} report;

// input is text in UTF-8, or pairs of texts that each end in a zero byte: the URL and the content of each file,
// the main one first, or the name and the value of each parameter.
typedef struct {
	const char *bytes;
	int length;
} input;

typedef struct {
	long long nanoseconds, steps, memory, output;
} budget;

// output belongs to the caller, who frees the bytes.
typedef struct {
	char *bytes;
	size_t length, capacity;
	char media_type[128];
} output;

void binding_init(void);
long long binding_live_bytes(void);

xmlSchemaPtr binding_compile_schema(input files, report *r);
int binding_validate(xmlSchemaPtr schema, input document, long long nanoseconds, report *r);
void binding_free_schema(xmlSchemaPtr schema);

xsltStylesheetPtr binding_compile_stylesheet(input files, report *r);
int binding_declares(xsltStylesheetPtr style, const char *parameter);
int binding_transform(xsltStylesheetPtr style, input files, input parameters, input document, budget limit, output *out, report *r);
void binding_free_stylesheet(xsltStylesheetPtr style);
