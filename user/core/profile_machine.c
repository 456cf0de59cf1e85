#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/profile_fields.h"
#include "core/system.h"

static char *cpu_fact(const char *key)
{
	char *line = system_line(key, "/proc/cpuinfo");
	char *fact = line ? alloc_string(line + strspn(line, ": \t")) : NULL;

	free(line);
	return fact;
}

/* On arm64 the kernel gives no name, only the numbers of the maker and of its design. */
static char *cpu_model(void)
{
	char *model = cpu_fact("model name");

	if (model)
		return model;

	char *implementer = cpu_fact("CPU implementer"), *part = cpu_fact("CPU part");

	if (implementer && part)
		model = alloc_printf("implementer %s, part %s", implementer, part);
	free(implementer);
	free(part);
	return model;
}

void profile_describe_machine(struct profile *profile)
{
	struct utsname system;

	uname(&system);
	fields_free(machine_fields, &profile->machine, 0);
	profile->machine = (struct profile_machine){
		.kernel = alloc_string(system.release),
		.architecture = alloc_string(system.machine),
		.cpu = cpu_model(),
		.cpu_count = (int)sysconf(_SC_NPROCESSORS_ONLN),
	};
	free(profile->pmbpf_version);
	profile->pmbpf_version = alloc_string(PMBPF_VERSION);
}
