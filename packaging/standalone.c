/* What the static command does without, so that it loads no library of the machine it runs on. */
#include <nss.h>
#include <stddef.h>

/*
 * Debian's libmicrohttpd.a refers to GnuTLS, which cannot be linked statically there. pmbpf serves
 * no TLS, so the library calls only these two. The linker points the others at abort().
 */
int gnutls_global_init(void);
void gnutls_global_deinit(void);
/* The linker puts it in the place of dlopen(), so there is no debuginfod. */
void *load_nothing(const char *path, int flags) __asm__("__wrap_dlopen");

int gnutls_global_init(void)
{
	return 0;
}

void gnutls_global_deinit(void)
{
}

void *load_nothing(const char *path, int flags)
{
	(void)path;
	(void)flags;
	return NULL;
}

/* Other sources of names are modules, which fit only the C library that they were built with. */
__attribute__((constructor)) static void use_built_in_names(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("hosts", "files dns");
}
