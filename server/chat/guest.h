/* server/chat/guest.h: the demo's guests. A guest is a chat client like any on IRC, over an
 * ordinary connection. It signs in by subscribing to IRC_OWN_CHANNEL, and so needs no token:
 * nothing that the app's secrets have signed is given to a visitor. From then on the connection can
 * reach only the chat. */
#ifndef CRIER_SERVER_CHAT_GUEST_H
#define CRIER_SERVER_CHAT_GUEST_H

/* Lets the first app's connections sign in. The roster must be open. */
void guests_admit(void);

#endif
