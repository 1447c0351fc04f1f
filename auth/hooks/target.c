#include "auth/hooks/target.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/http_client.h"

static bool check_program(const struct hook_target *target, struct error *error)
{
    struct stat file;
    if (stat(target->location, &file) != 0 || access(target->location, X_OK) != 0)
        return error_set(error, "%s cannot be run: %m", target->label);
    return S_ISREG(file.st_mode) || error_set(error, "%s is not a file", target->label);
}

static bool load_plugin(struct hook_target *target, struct error *error)
{
    void *library = dlopen(target->location, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(error, "%s cannot be loaded: %s", target->label, dlerror());
    target->plugin = (hook_plugin_fn *)dlsym(library, "crier_hook");
    return target->plugin || error_set(error, "%s does not define crier_hook()", target->label);
}

static bool open_target(struct hook_target *target, const char *name, const char *setting,
                        struct error *error)
{
    struct slice path = slice_of(setting);
    bool is_exec = slice_take(&path, SLICE("exec:"));
    if (is_exec || slice_take(&path, SLICE("plugin:"))) {
        target->kind = is_exec ? HOOK_TARGET_EXEC : HOOK_TARGET_PLUGIN;
        /* dlopen() would look for a bare name among the system's libraries. */
        target->location = xasprintf("%s%s", strchr(path.data, '/') ? "" : "./", path.data);
        target->label = xasprintf("the %s hook %s", name, setting);
        return is_exec ? check_program(target, error) : load_plugin(target, error);
    }
    char *url = http_url_label(setting);
    if (!url)
        return error_set(
            error, "the %s hook must be an http or https URL, exec:PATH or plugin:PATH", name);
    target->kind = HOOK_TARGET_URL;
    target->location = xstrdup(setting);
    target->label = xasprintf("the %s hook %s", name, url);
    free(url);
    return true;
}

struct hook_target *hook_target_new(const char *name, const char *setting, struct error *error)
{
    struct hook_target *target = xcalloc(1, sizeof *target);
    if (open_target(target, name, setting, error))
        return target;
    hook_target_free(target);
    return NULL;
}

void hook_target_free(struct hook_target *target)
{
    if (target) {
        free(target->location);
        free(target->label);
        free(target);
    }
}
