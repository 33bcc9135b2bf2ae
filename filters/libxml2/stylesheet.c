//go:build libxml2

#include "call.h"

#include <libxslt/imports.h>
#include <libxslt/transform.h>
#include <libxslt/variables.h>

xsltStylesheetPtr binding_compile_stylesheet(input files, report *r) {
	begin_call(r, files);
	xmlDocPtr doc = parse_first_file();
	xsltStylesheetPtr style = doc != NULL ? xsltParseStylesheetDoc(doc) : NULL;
	if (style == NULL) {
		xmlFreeDoc(doc);
	} else if (style->errors > 0 || call.refused) {
		xsltFreeStylesheet(style); // and the document with it
		style = NULL;
	} else {
		xmlFree(style->encoding);
		style->encoding = xmlCharStrdup("UTF-8");
		style->omitXmlDeclaration = 1;
	}
	end_call();
	return style;
}

int binding_declares(xsltStylesheetPtr style, const char *parameter) {
	for (; style != NULL; style = xsltNextImport(style)) {
		for (xsltStackElemPtr v = style->variables; v != NULL; v = v->next) {
			if (xmlStrEqual(v->name, BAD_CAST parameter) && v->comp != NULL && v->comp->type == XSLT_FUNC_PARAM) return 1;
		}
	}
	return 0;
}

static int collect(void *context, const char *bytes, int length) {
	output *out = context;
	size_t needed = out->length + length;
	if (needed > (size_t)call.limit.output) {
		call.report->overrun = OVER_OUTPUT;
		return -1;
	}
	if (needed > out->capacity) {
		char *grown = realloc(out->bytes, 2 * needed);
		if (grown == NULL) return -1;
		out->bytes = grown;
		out->capacity = 2 * needed;
	}
	if (length > 0) memcpy(out->bytes + out->length, bytes, length);
	out->length = needed;
	return length;
}

static int save(xmlDocPtr result, xsltStylesheetPtr style, output *out) {
	const xmlChar *declared, *method;
	XSLT_GET_IMPORT_PTR(declared, style, mediaType)
	XSLT_GET_IMPORT_PTR(method, style, method)
	const char *type = (const char *)declared;
	if (type == NULL) {
		type = xmlStrEqual(method, BAD_CAST "text") ? "text/plain" : result->type == XML_HTML_DOCUMENT_NODE ? "text/html" : "application/xml";
	}
	snprintf(out->media_type, sizeof out->media_type, "%s", type);
	xmlOutputBufferPtr buffer = xmlOutputBufferCreateIO(collect, NULL, out, NULL);
	if (buffer == NULL) return 0;
	int written = xsltSaveResultTo(buffer, result, style);
	int closed = xmlOutputBufferClose(buffer);
	int is_markup = !xmlStrEqual(method, BAD_CAST "text");
	if (is_markup && out->length > 0 && out->bytes[out->length - 1] == '\n') out->length--; // libxslt adds it, as for a file
	return closed >= 0 && written >= 0 && call.report->overrun == WITHIN_BUDGET;
}

static void halt_transform(void *work) {
	xsltTransformContextPtr t = work;
	t->state = XSLT_STATE_STOPPED;
	t->opLimit = t->opCount = 1;
	t->xpathCtxt->opLimit = t->xpathCtxt->opCount = 1;
}

static xmlDocPtr run(xsltTransformContextPtr t, xmlDocPtr doc, input parameters, budget limit) {
	t->opLimit = t->xpathCtxt->opLimit = limit.steps;
	for (int at = 0; at < parameters.length;) {
		const char *name = parameters.bytes + at, *value = name + strlen(name) + 1;
		xsltQuoteOneUserParam(t, BAD_CAST name, BAD_CAST value);
		at += strlen(name) + strlen(value) + 2;
	}
	start_budget(limit, halt_transform, t);
	xmlDocPtr result = xsltApplyStylesheetUser(t->style, doc, NULL, NULL, NULL, t);
	call.halt = NULL;
	if (call.report->overrun == WITHIN_BUDGET && (t->opCount >= t->opLimit || t->xpathCtxt->opCount >= t->xpathCtxt->opLimit)) {
		call.report->overrun = OVER_STEPS;
	}
	return result;
}

int binding_transform(xsltStylesheetPtr style, input files, input parameters, input document, budget limit, output *out, report *r) {
	begin_call(r, files);
	int done = 0;
	xmlDocPtr doc = parse_document(document);
	xsltTransformContextPtr t = doc != NULL ? xsltNewTransformContext(style, doc) : NULL;
	if (t != NULL) {
		xmlDocPtr result = run(t, doc, parameters, limit);
		done = result != NULL && t->state == XSLT_STATE_OK && !call.refused && r->overrun == WITHIN_BUDGET && save(result, style, out);
		xmlFreeDoc(result);
		xsltFreeTransformContext(t);
	}
	xmlFreeDoc(doc);
	end_call();
	return done;
}

void binding_free_stylesheet(xsltStylesheetPtr style) {
	begin_call(NULL, (input){0});
	xsltFreeStylesheet(style);
	end_call();
}
