#include "cli/sudo.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"

static int parse_id(const char *variable, unsigned *id)
{
	const char *text = getenv(variable);
	char *end = NULL;
	long long number = text ? strtoll(text, &end, 10) : -1;

	/* All ones would leave the id as it is. */
	if (number < 0 || number >= UINT_MAX || end == text || *end)
		return log_error(EINVAL,
				 "cannot tell who ran sudo, as %s is '%s'; --keep-root runs the "
				 "program as root",
				 variable, text ? text : "");
	*id = (unsigned)number;
	return 0;
}

static void look_up(struct account *account)
{
	const struct passwd *entry = getpwuid(account->user);
	int count = NGROUPS_MAX;

	if (!entry)
		return;
	account->name = alloc_string(entry->pw_name);
	account->home = alloc_string(entry->pw_dir);
	account->groups = alloc_zeroed(NGROUPS_MAX, sizeof(gid_t));
	if (getgrouplist(entry->pw_name, account->group, account->groups, &count) < 0)
		count = NGROUPS_MAX;
	account->group_count = (size_t)count;
}

int sudo_find_invoker(void)
{
	struct account account = { 0 };
	int error = getuid() || !getenv("SUDO_UID") ? 0 : parse_id("SUDO_UID", &account.user);

	if (error || !account.user)
		return error;
	error = parse_id("SUDO_GID", &account.group);
	if (error)
		return error;
	look_up(&account);
	error = rights_set_invoker(&account);
	free(account.groups);
	free(account.name);
	free(account.home);
	if (error)
		return log_error(-error,
				 "cannot act as user %u, who ran sudo: %s; --keep-root stays root",
				 account.user, strerror(-error));
	return 0;
}
