#include "container.h"

#include <fcntl.h>
#include <string.h>

#include "target.h"

#define HEX_DIGITS "0123456789abcdef"
#define ID_LENGTH 64

/* "ID", or "docker-ID.scope" and its kin from containerd, CRI-O and Podman. */
static const char *id_in_name(char *name)
{
	char *dash = strrchr(name, '-');
	char *id = dash ? dash + 1 : name;

	/* A container's monitor has a cgroup with its id, and is not part of it. */
	if (strspn(id, HEX_DIGITS) != ID_LENGTH || strstr(name, "conmon-"))
		return NULL;
	id[ID_LENGTH] = '\0';
	return id;
}

char *container_in_cgroups(const char *cgroups, const char *prefix)
{
	/* Without systemd's own driver, containerd joins the parts of a name with colons. */
	g_auto(GStrv) names = g_strsplit_set(cgroups, "/:\n", -1);
	const char *found = NULL;

	for (char **name = names; *name; name++) {
		const char *id = id_in_name(*name);

		if (id && g_str_has_prefix(id, prefix))
			found = id;
	}
	return g_strdup(found);
}

static char *container_of(int pid, const char *prefix)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid);
	g_autofree char *cgroups = NULL;

	return g_file_get_contents(path, &cgroups, NULL, NULL)
		       ? container_in_cgroups(cgroups, prefix)
		       : NULL;
}

static bool collect(GArray *members, const char *prefix, struct error *error)
{
	g_autoptr(GArray) pids = numbers_in(AT_FDCWD, "/proc");
	g_autofree char *first = NULL;

	for (guint i = 0; i < pids->len; i++) {
		int pid = g_array_index(pids, int, i);
		g_autofree char *id = container_of(pid, prefix);

		if (!id)
			continue;
		if (first && strcmp(id, first) != 0)
			return fail(error, "both %s and %s start with %s; give more of the id",
				    first, id, prefix);
		if (!first)
			first = g_steal_pointer(&id);
		g_array_append_val(members, pid);
	}
	return first || fail(error,
			     "no running container has the id %s; run cudalat on the container's "
			     "host, or inside the container with a pid",
			     prefix);
}

GArray *container_processes(const char *id, struct error *error)
{
	g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(int));
	/* Kubernetes writes "containerd://ID". */
	const char *scheme = strstr(id, "://");
	g_autofree char *prefix = g_ascii_strdown(scheme ? scheme + 3 : id, -1);

	if (!*prefix || prefix[strspn(prefix, HEX_DIGITS)]) {
		fail(error,
		     "'%s' is not a container's id; `docker ps`, `podman ps` or `crictl ps` "
		     "gives the id for a name",
		     id);
		return NULL;
	}
	return collect(members, prefix, error) ? g_steal_pointer(&members) : NULL;
}
