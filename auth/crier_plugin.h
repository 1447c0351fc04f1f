/* crier_plugin.h: all that a hook plugin needs. A plugin is a shared object that defines
 * crier_hook() and is named in a setting such as `--hook subscribe=plugin:./members.so`. */
#ifndef CRIER_PLUGIN_H
#define CRIER_PLUGIN_H

#ifdef __cplusplus
extern "C" {
#endif

/* Decides one request.
 *
 * `request` is a JSON object in UTF-8, borrowed for the call. Return the answer, such as
 * {"allow":true}, as text from malloc(), which crier frees; or NULL for a failure, which denies.
 *
 * It may block. Up to `hook-threads` threads call it at once, each with every signal blocked.
 * They last until crier stops, so each can keep a connection of its own. A call that outlasts
 * `hook-timeout` is denied but cannot be interrupted: give whatever it waits for a time-out. */
__attribute__((visibility("default"))) char *crier_hook(const char *request);

#ifdef __cplusplus
}
#endif

#endif
