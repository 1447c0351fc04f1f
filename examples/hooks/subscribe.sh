#!/bin/sh
# A subscribe hook: a signed-in user may read private-inbox.ID if ID is their own.
#
#   crier --hook subscribe=exec:examples/hooks/subscribe.sh
#
# The request holds text that clients chose. jq keeps it as data, where the shell might run it.
exec jq --compact-output '
    if .user_id == null then {allow: false, reason: "sign in first"}
    else {allow: (.channel == "private-inbox." + .user_id)}
    end'
