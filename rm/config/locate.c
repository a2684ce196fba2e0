#include "rm/config/locate.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "rm/base/alloc.h"

static const char system_file[] = "/etc/minirm/" CONFIG_FILE_NAME;

char *config_local_directory(void)
{
    const char *state = getenv("XDG_STATE_HOME");
    if (state && state[0] == '/')
        return xasprintf("%s/minirm", state);
    char home[PATH_MAX];
    size_t size = sizeof home;
    return uv_os_homedir(home, &size) == 0 ? xasprintf("%s/.local/state/minirm", home) : NULL;
}

char *config_named(const char *path)
{
    const char *inherited = getenv("MINIRM_CONFIG");
    if (path)
        return xstrdup(path);
    return inherited && *inherited ? xstrdup(inherited) : NULL;
}

char *config_locate(const char *path, struct error *error)
{
    char *found = config_named(path);
    if (found)
        return found;

    char *directory = config_local_directory();
    char *local_file = xasprintf("%s/" CONFIG_FILE_NAME, directory ? directory : "~");
    bool has_local = directory && access(local_file, F_OK) == 0;
    /* If /etc/minirm is closed to this user, that is what they need to hear. */
    bool has_system = access(system_file, F_OK) == 0 || (errno == EACCES && !has_local);
    if (has_local && has_system)
        error_set(error, "both %s and %s exist; say which you mean with --config or $MINIRM_CONFIG",
                  local_file, system_file);
    else if (!has_local && !has_system)
        error_set(error,
                  "no configuration at %s or %s; start a cluster with `minirm cluster up`, or name "
                  "a file with --config or $MINIRM_CONFIG",
                  local_file, system_file);
    else
        found = xstrdup(has_local ? local_file : system_file);
    free(local_file);
    free(directory);
    return found;
}
