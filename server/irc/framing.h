/* server/irc/framing.h: a message of the hub as IRC lines: none, one or several. Like any framing,
 * it is done once for all of a channel's subscribers. */
#ifndef CRIER_SERVER_IRC_FRAMING_H
#define CRIER_SERVER_IRC_FRAMING_H

#include "channels/batch.h"

/* The second is for clients with the server-time capability. */
framing_fn irc_frame, irc_frame_with_time;

#endif
