/* server/chat/page.h: the chat page of `crier demo`. */
#ifndef CRIER_SERVER_CHAT_PAGE_H
#define CRIER_SERVER_CHAT_PAGE_H

#include "server/http/exchange.h"

/* Answers the exchange if `path`, which is without base-path, is the page's. */
bool chat_page_serve(struct exchange *exchange, struct slice path);

#endif
